//! What a template uses, read from its tree without rendering it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::context::Context;
use super::error::Outcome;
use super::plugins::{self, Kind};
use super::syntax::{Argument, Expr, Imported, Macro, Program, Purpose, Statement, Stmt, Target};
use super::{FileOptions, Renderer, Result, files, foreign, globals};
use crate::diagnostic::Diagnostic;
use crate::value::{Position, Text, Value};

/// What the evaluator and the `template` action give to a template.
const PROVIDED: [&str; 8] =
    ["loop", "caller", "varargs", "kwargs", "self", "super", "vars", "ansible_managed"];

#[derive(Default)]
pub struct Survey {
    pub variables: Vec<Use>,
    pub plugins: Vec<(Kind, Use)>,
}

pub struct Use {
    pub name: Text,
    pub position: Position,
    pub need: Need,
}

/// From the weakest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Need {
    /// Behind `default`, `is defined` or their like.
    Optional,
    Sometimes,
    Always,
}

/// Who answers to the name of a filter, test or lookup.
pub enum Provider {
    Native,
    Bridge,
    /// Nobody, and it looks like a slip.
    Misspelt(Diagnostic),
    /// Nobody on this machine.
    Lacking(Diagnostic),
}

impl Renderer {
    /// Surveys every template in the value. `position` is for what has none of its own.
    pub fn survey(&self, value: &Value, position: &Position) -> Result<Survey> {
        self.surveyed(position, |surveyor| surveyor.value(value, Need::Always))
    }

    /// Surveys an entry of `when` and its like.
    pub fn survey_condition(&self, condition: &Value, position: &Position) -> Result<Survey> {
        self.surveyed(position, |surveyor| match condition {
            Value::Str(source) if !source.trim().is_empty() => {
                let compiled = &surveyor.context.templar().compiled;
                surveyor
                    .expression(&*compiled.expression(source, Purpose::Condition)?, Need::Always)
            }
            other => surveyor.value(other, Need::Sometimes),
        })
    }

    /// Surveys a template file, with those that it includes by a fixed name.
    pub fn survey_file(&self, path: &Path, options: &FileOptions) -> Result<Survey> {
        self.surveyed(&Position::of_file(path), |surveyor| {
            surveyor.search_path = files::include_path(surveyor.context, path)?;
            let program = files::load(surveyor.context, path, &files::syntax_of(options)?)?;
            surveyor.program(&program, Need::Always)
        })
    }

    pub fn provider(&self, kind: Kind, name: &str) -> Provider {
        let (context, bridge) = (&Context::new(self), self.templar().bridge());
        if plugins::is_native(kind, name) && !foreign::is_sites_own(context, kind, name) {
            return Provider::Native;
        }
        if foreign::exists(context, kind, name) {
            return Provider::Bridge;
        }
        if let Some(error) = bridge.failure_to_load(kind, name) {
            return Provider::Lacking(error);
        }
        let unknown = foreign::not_found(kind, name);
        match bridge.require(&format!("the {} '{name}'", kind.word())) {
            Ok(()) if name.contains('.') => {
                Provider::Lacking(unknown.hint("is its collection installed?"))
            }
            Err(lack) if unknown.hint.is_none() || bridge.might_be_sites_own(kind, name) => {
                Provider::Lacking(lack)
            }
            _ => Provider::Misspelt(unknown),
        }
    }

    fn surveyed(
        &self,
        position: &Position,
        work: impl FnOnce(&mut Surveyor) -> Outcome<()>,
    ) -> Result<Survey> {
        let (found, bound, search_path, programs, current) = Default::default();
        let (context, position) = (&Context::new(self), position.clone());
        let mut surveyor =
            Surveyor { context, found, bound, position, search_path, programs, current };
        let outcome = work(&mut surveyor);
        outcome.map_err(|fault| fault.at(&surveyor.position).report(self.scope().as_ref()))?;
        let Surveyor { mut found, bound, .. } = surveyor;
        found.variables.retain(|Use { name, .. }| {
            let is_provided = PROVIDED.contains(&name.as_str()) || name.starts_with("template_");
            !is_provided && !bound.contains(name) && globals::named(name).is_none()
        });
        Ok(found)
    }
}

struct Surveyor<'a> {
    context: &'a Context,
    found: Survey,
    /// Names that the template sets itself, anywhere.
    bound: HashSet<Text>,
    position: Position,
    search_path: Vec<std::path::PathBuf>,
    programs: Vec<Arc<Program>>,
    current: Option<Arc<Program>>,
}

impl Surveyor<'_> {
    fn value(&mut self, value: &Value, need: Need) -> Outcome<()> {
        match value {
            _ if !value.contents().unrendered => Ok(()),
            Value::Template(authored) => {
                self.position = authored.position.clone();
                self.program(&self.context.templar().compiled.inline(&authored.text)?, need)
            }
            Value::List(items) => items.iter().try_for_each(|item| self.value(item, need)),
            Value::Map(map) => map.iter().try_for_each(|(_, value)| self.value(value, need)),
            _ => Ok(()),
        }
    }

    fn program(&mut self, program: &Arc<Program>, need: Need) -> Outcome<()> {
        if self.programs.iter().any(|seen| Arc::ptr_eq(seen, program)) {
            return Ok(());
        }
        self.programs.push(program.clone());
        let outer = self.current.replace(program.clone());
        self.statements(&program.body, need)?;
        self.current = outer;
        Ok(())
    }

    fn go_to(&mut self, line: u32) {
        if let Some(file) = self.current.as_ref().and_then(|program| program.syntax.file.as_ref()) {
            self.position = file.at(line, 0);
        }
    }

    fn statements(&mut self, statements: &[Statement], need: Need) -> Outcome<()> {
        statements.iter().try_for_each(|Statement { line, kind }| {
            self.go_to(*line);
            self.statement(kind, need)
        })
    }

    fn statement(&mut self, statement: &Stmt, need: Need) -> Outcome<()> {
        let maybe = need.min(Need::Sometimes);
        match statement {
            Stmt::Text(_) | Stmt::Break | Stmt::Continue => Ok(()),
            Stmt::Print(value) => self.expression(value, need),
            Stmt::If(branches, otherwise) => {
                for (index, (line, condition, body)) in branches.iter().enumerate() {
                    self.go_to(*line);
                    self.expression(condition, if index == 0 { need } else { maybe })?;
                    self.statements(body, maybe)?;
                }
                self.statements(otherwise, maybe)
            }
            Stmt::For(repetition) => {
                self.bind(&repetition.target);
                self.expression(&repetition.source, need)?;
                self.expressions(&repetition.condition, maybe)?;
                self.statements(&repetition.body, maybe)?;
                self.statements(&repetition.otherwise, maybe)
            }
            Stmt::Set(target, value) => self.assignment(target, value, maybe),
            Stmt::With(assignments, body) => {
                let mut assignments = assignments.iter();
                assignments
                    .try_for_each(|(target, value)| self.assignment(target, value, maybe))?;
                self.statements(body, need)
            }
            Stmt::Macro(definition) => self.definition(definition, maybe),
            Stmt::Call(callee, arguments, body) => {
                self.expression(callee, need)?;
                self.arguments(arguments, maybe)?;
                self.definition(body, maybe)
            }
            Stmt::Block(block) => self.statements(&block.body, maybe),
            Stmt::Extends(name) | Stmt::Include { name, .. } => self.included(name, maybe),
            Stmt::Import { name, what, .. } => {
                match what {
                    Imported::Module(target) => self.bind(target),
                    Imported::Names(names) => names.iter().for_each(|(_, alias)| self.bind(alias)),
                }
                self.included(name, maybe)
            }
        }
    }

    fn bind(&mut self, target: &Target) {
        match target {
            Target::Name(name) => drop(self.bound.insert(name.clone())),
            Target::Tuple(targets) => targets.iter().for_each(|target| self.bind(target)),
            Target::Attribute(..) => {}
        }
    }

    fn assignment(&mut self, target: &Target, value: &Expr, need: Need) -> Outcome<()> {
        self.bind(target);
        self.expression(value, need)
    }

    fn definition(&mut self, definition: &Macro, need: Need) -> Outcome<()> {
        self.bound.insert(definition.name.clone());
        for (name, default) in &definition.parameters {
            self.bound.insert(name.clone());
            self.expressions(default, need)?;
        }
        self.statements(&definition.body, need)
    }

    fn included(&mut self, name: &Expr, need: Need) -> Outcome<()> {
        let (Expr::Constant(Value::Str(file)), Some(from)) = (name, &self.current) else {
            return self.expression(name, need);
        };
        let program = files::included(self.context, &self.search_path, file, &from.syntax)?;
        program.map_or(Ok(()), |program| self.program(&program, need))
    }

    fn expressions<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expr>,
        need: Need,
    ) -> Outcome<()> {
        expressions.into_iter().try_for_each(|expression| self.expression(expression, need))
    }

    fn expression(&mut self, expression: &Expr, need: Need) -> Outcome<()> {
        let maybe = need.min(Need::Sometimes);
        match expression {
            Expr::Constant(_) | Expr::Absent => Ok(()),
            Expr::Embedded(template) => {
                let position = self.position.clone();
                self.value(template, maybe).map(|()| self.position = position)
            }
            Expr::Variable(name) => {
                self.found.variables.push(self.usage(name, need));
                Ok(())
            }
            Expr::List(items) | Expr::Tuple(items) => self.expressions(items, maybe),
            Expr::Dict(entries) => {
                self.expressions(entries.iter().flat_map(|(key, value)| [key, value]), maybe)
            }
            Expr::Attribute(inner, _) | Expr::Not(inner) | Expr::Negative(inner) => {
                self.expression(inner, need)
            }
            Expr::Item(parts) | Expr::Binary(_, parts) => self.expressions(&**parts, need),
            Expr::Slice(parts) => self.expressions(&**parts, need),
            Expr::And(parts) | Expr::Or(parts) => self.first_then(&parts[0], &parts[1..], need),
            Expr::Choice(parts) => self.first_then(&parts[0], &parts[1..], need),
            Expr::Compare(first, links) => {
                self.first_then(first, links.iter().map(|it| &it.1), need)
            }
            Expr::Apply(plugin, subject, arguments) => {
                self.found.plugins.push((plugin.kind, self.usage(&plugin.name, need)));
                let need = if plugin.takes_undefined() { Need::Optional } else { need };
                self.expression(subject, need)?;
                self.arguments(arguments, need.min(Need::Sometimes))
            }
            Expr::Call(callee, arguments) => {
                if let (Expr::Variable(function), [Argument::Positional(Expr::Constant(name)), ..]) =
                    (&**callee, &arguments[..])
                    && let ("lookup" | "query" | "q", Some(name)) = (&**function, name.as_text())
                {
                    self.found.plugins.push((Kind::Lookup, self.usage(name, need)));
                }
                self.expression(callee, need)?;
                self.arguments(arguments, maybe)
            }
            Expr::Capture(body) => self.statements(body, need),
        }
    }

    /// The first is always evaluated, and decides whether the rest are.
    fn first_then<'e>(
        &mut self,
        first: &Expr,
        rest: impl IntoIterator<Item = &'e Expr>,
        need: Need,
    ) -> Outcome<()> {
        self.expression(first, need)?;
        self.expressions(rest, need.min(Need::Sometimes))
    }

    fn arguments(&mut self, arguments: &[Argument], need: Need) -> Outcome<()> {
        let values = arguments.iter().map(|argument| match argument {
            Argument::Positional(value)
            | Argument::Keyword(_, value)
            | Argument::Spread(value)
            | Argument::SpreadKeywords(value) => value,
        });
        self.expressions(values, need)
    }

    fn usage(&self, name: &Text, need: Need) -> Use {
        Use { name: name.clone(), position: self.position.clone(), need }
    }
}
