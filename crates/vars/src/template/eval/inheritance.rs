//! Templates that use other files: `extends`, `block`, `include` and `import`.

use std::rc::Rc;
use std::sync::Arc;

use super::{Callable, Evaluator, LexicalScope, Origin};
use crate::template::error::{Fault, Outcome, fail, nested};
use crate::template::files;
use crate::template::python::{Data, Dict, Object};
use crate::template::syntax::{Expr, Imported, Program, Syntax};
use crate::template::typing::Output;
use crate::value::Text;

impl Evaluator<'_> {
    /// Runs a template in the current frame, and then each template that it extends.
    pub(super) fn run_template(&mut self, program: &Arc<Program>, out: &mut Output) -> Outcome<()> {
        self.lexical_scope.program = Some(program.clone());
        for block in &program.blocks {
            let definitions = self.blocks.entry(block.name.clone()).or_default();
            Rc::make_mut(definitions).push((block.clone(), program.clone()));
        }
        self.execute(&program.body, out)?;
        self.parent.take().map_or(Ok(()), |parent| nested(|| self.run_template(&parent, out)))
    }

    pub(super) fn run_block(&mut self, name: &Text, level: usize, out: &mut Output) -> Outcome<()> {
        let definitions = self.blocks.get(name).cloned().unwrap_or_default();
        let Some((block, program)) = definitions.get(level) else {
            return Err(Fault::undefined(format!("there is no parent block called '{name}'")));
        };
        let lexical_scope =
            LexicalScope { frame: self.lexical_scope.frame, program: Some(program.clone()) };
        self.in_frame_at(lexical_scope, |inner| {
            inner.bind(&"super".into(), Callable::Block(name.clone(), level + 1).into());
            inner.execute(&block.body, out).map(drop)
        })
    }

    pub(super) fn extend(&mut self, name: &Expr) -> Outcome<()> {
        if self.parent.is_some() {
            fail!("extended multiple times");
        }
        self.parent = self.load(name, false)?;
        Ok(())
    }

    pub(super) fn include(
        &mut self,
        name: &Expr,
        ignore_missing: bool,
        with_context: bool,
        out: &mut Output,
    ) -> Outcome<()> {
        let Some(program) = self.load(name, ignore_missing)? else { return Ok(()) };
        self.run_other(&program, with_context, out).map(drop)
    }

    pub(super) fn import(
        &mut self,
        name: &Expr,
        what: &Imported,
        with_context: bool,
    ) -> Outcome<()> {
        let Some(program) = self.load(name, false)? else { return Ok(()) };
        let mut output = Output::default();
        let exports = self.run_other(&program, with_context, &mut output)?;
        match what {
            Imported::Module(target) => {
                self.assign(target, Object::Module(exports, output.into_text(self.context)?).into())
            }
            Imported::Names(names) => names.iter().try_for_each(|(name, target)| {
                let missing = || {
                    let message = format!("the template does not export the name '{name}'");
                    Data::Undefined(Fault::undefined(message))
                };
                self.assign(target, exports.field(name).unwrap_or_else(missing))
            }),
        }
    }

    /// Runs another file with blocks of its own, and returns the names that it set.
    fn run_other(
        &mut self,
        program: &Arc<Program>,
        with_context: bool,
        out: &mut Output,
    ) -> Outcome<Dict> {
        let outer = (std::mem::take(&mut self.blocks), self.parent.take());
        let lexical_scope =
            if with_context { self.lexical_scope.clone() } else { LexicalScope::default() };
        let exports = self.in_frame_at(lexical_scope, |inner| {
            if let Some(frame) = inner.frame() {
                frame.sealed = !with_context;
            }
            inner.run_template(program, out)?;
            let names = inner.frame().map(|frame| frame.names.clone()).unwrap_or_default();
            Ok(names.into_iter().filter(|(name, _)| !name.starts_with('_')).collect())
        });
        (self.blocks, self.parent) = outer;
        exports
    }

    /// The first of the named files that exists.
    fn load(&mut self, name: &Expr, ignore_missing: bool) -> Outcome<Option<Arc<Program>>> {
        let names = match self.value_of(name)? {
            name @ Data::Str(_) => Rc::new(vec![name]),
            several => several.items()?,
        };
        let folders = match &self.origin {
            Origin::File { search_path, .. } => search_path.clone(),
            Origin::Inline => vec![files::base_folder(self.context)?],
        };
        let syntax =
            self.lexical_scope.program.as_ref().map_or_else(Syntax::inline, |it| it.syntax.clone());
        for name in names.iter() {
            if let Some(program) = files::included(self.context, &folders, name.text()?, &syntax)? {
                return Ok(Some(program));
            }
        }
        if !ignore_missing {
            let folders: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
            let names = names.iter().map(Data::repr).collect::<Outcome<Vec<_>>>()?;
            fail!(
                "template {} not found in search paths: {}",
                names.join(" or "),
                folders.join(", ")
            );
        }
        Ok(None)
    }
}
