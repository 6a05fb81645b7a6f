//! Walks a compiled template.

mod callable;
mod expression;
mod inheritance;
mod sharing;
mod statement;

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use super::context::{Context, OnUndefined};
use super::error::{Fault, Outcome};
use super::globals;
use super::python::Data;
use super::syntax::{Block, Program};
use super::typing::Output;
use crate::value::Text;
pub use callable::{Callable, Loop};

pub enum Origin {
    /// A string in a playbook. It includes files from the playbook's folder.
    Inline,
    /// A file, with the folders that it includes from, and whether its result is only ever text.
    File { search_path: Vec<PathBuf>, as_text: bool },
}

pub struct Evaluator<'a> {
    context: &'a Context,
    origin: Origin,
    /// The scope's variables as this template first saw them, so that changes to them last.
    /// Each has the number of shared parts that had begun by then.
    variables: HashMap<Text, (Data, usize)>,
    parts: sharing::Parts,
    frames: Vec<Frame>,
    /// Frames below this one may be held by a macro, and stay.
    pinned: usize,
    lexical_scope: LexicalScope,
    /// Each block's definitions, from the child template up.
    blocks: Blocks,
    /// The template that the current one extends.
    parent: Option<Arc<Program>>,
}

type Blocks = HashMap<Text, Rc<Vec<(Arc<Block>, Arc<Program>)>>>;

/// Where code runs: its innermost frame, and the template that holds it.
#[derive(Clone, Default)]
pub struct LexicalScope {
    frame: Option<usize>,
    program: Option<Arc<Program>>,
}

struct Frame {
    parent: Option<usize>,
    /// A file imported without context sees none of the scope's variables.
    sealed: bool,
    names: Vec<(Text, Data)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(context: &'a Context, origin: Origin) -> Self {
        let (variables, frames, pinned, lexical_scope, blocks, parent) = Default::default();
        Self {
            context,
            origin,
            variables,
            parts: Default::default(),
            frames,
            pinned,
            lexical_scope,
            blocks,
            parent,
        }
    }

    /// Adds a variable that no scope can hold, such as a date.
    pub fn provide(&mut self, name: &str, value: Data) {
        self.variables.insert(name.into(), (value, 0));
    }

    pub fn run(mut self, program: &Arc<Program>) -> Outcome<Output> {
        let mut output = Output::default();
        self.in_frame(|evaluator| evaluator.run_template(program, &mut output))?;
        Ok(output)
    }

    /// Runs `work` in a new frame inside the current one.
    fn in_frame<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.in_frame_at(self.lexical_scope.clone(), work)
    }

    fn in_frame_at<T>(
        &mut self,
        lexical_scope: LexicalScope,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let index = self.frames.len();
        self.frames.push(Frame { parent: lexical_scope.frame, sealed: false, names: Vec::new() });
        let outer = std::mem::replace(
            &mut self.lexical_scope,
            LexicalScope { frame: Some(index), ..lexical_scope },
        );
        let result = work(self);
        self.lexical_scope = outer;
        self.frames.truncate(index.max(self.pinned));
        result
    }

    /// The current lexical scope, for code that runs later.
    fn pin(&mut self) -> LexicalScope {
        self.pinned = self.frames.len();
        self.lexical_scope.clone()
    }

    fn frame(&mut self) -> Option<&mut Frame> {
        self.frames.get_mut(self.lexical_scope.frame?)
    }

    fn bind(&mut self, name: &Text, value: Data) {
        let Some(frame) = self.frame() else { return };
        match frame.names.iter_mut().find(|(known, _)| known == name) {
            Some((_, slot)) => *slot = value,
            None => frame.names.push((name.clone(), value)),
        }
    }

    fn resolve(&mut self, name: &Text) -> Data {
        let (mut next, mut sealed) = (self.lexical_scope.frame, false);
        while let Some(frame) = next.and_then(|index| self.frames.get(index)) {
            if let Some((_, value)) = frame.names.iter().find(|(known, _)| known == name) {
                return value.clone();
            }
            next = frame.parent;
            sealed = frame.sealed;
        }
        let variable = if sealed { None } else { self.variable(name) };
        variable
            .or_else(|| globals::named(name))
            .or_else(|| (&**name == "self").then(|| Callable::Template.into()))
            .unwrap_or_else(|| Data::Undefined(Fault::missing_variable(name)))
    }

    fn variable(&mut self, name: &Text) -> Option<Data> {
        if let Some((known, parts_begun)) = self.variables.get(name).cloned() {
            self.note_second_use(name, parts_begun);
            return Some(known);
        }
        let value = self.context.variable(name, OnUndefined::Fail)?;
        self.variables.insert(name.clone(), (value.clone(), self.parts.begun));
        Some(value)
    }

    /// What a macro or a captured block printed.
    fn collect(&self, output: Output) -> Outcome<Data> {
        let as_text = matches!(self.origin, Origin::File { as_text: true, .. });
        if as_text && self.context.is_legacy() {
            Ok(output.into_text(self.context)?.into())
        } else {
            output.into_data(self.context)
        }
    }

    /// Gives a fault its line, if the current template is a file.
    fn locate(&self, fault: Fault, line: u32) -> Fault {
        match self.lexical_scope.program.as_ref().and_then(|program| program.syntax.file.as_ref()) {
            Some(file) => fault.at(&file.at(line, 0)),
            None => fault,
        }
    }
}
