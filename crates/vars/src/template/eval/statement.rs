//! Statements: printing, conditions, loops and assignment.

use std::rc::Rc;
use std::sync::Arc;

use super::{Callable, Evaluator, Loop};
use crate::template::error::{Outcome, fail, nested};
use crate::template::python::{Data, Object};
use crate::template::syntax::{Expr, For, Statement, Stmt, Target};
use crate::template::typing::{Output, finalized};

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
}

impl Evaluator<'_> {
    pub(super) fn execute(&mut self, body: &[Statement], out: &mut Output) -> Outcome<Flow> {
        nested(|| {
            for statement in body {
                let flow = self.step(&statement.kind, out);
                let flow = flow.map_err(|fault| self.locate(fault, statement.line))?;
                if flow != Flow::Next {
                    return Ok(flow);
                }
            }
            Ok(Flow::Next)
        })
    }

    pub(super) fn capture(&mut self, body: &[Statement]) -> Outcome<Data> {
        let mut output = Output::default();
        // A child template prints nothing outside its blocks, but still captures.
        let parent = self.parent.take();
        let flow = self.execute(body, &mut output);
        self.parent = parent;
        flow?;
        self.collect(output)
    }

    fn step(&mut self, statement: &Stmt, out: &mut Output) -> Outcome<Flow> {
        match statement {
            Stmt::Text(_) | Stmt::Print(_) | Stmt::Block(_) if self.parent.is_some() => {}
            Stmt::Text(text) => out.push(text.clone().into(), self.context)?,
            Stmt::Print(expr) => {
                let value = self.value_of(expr)?;
                self.print(value, out)?;
            }
            Stmt::If(branches, otherwise) => {
                for (line, condition, body) in branches {
                    if self.holds(condition).map_err(|fault| self.locate(fault, *line))? {
                        return self.execute(body, out);
                    }
                }
                return self.execute(otherwise, out);
            }
            Stmt::For(repetition) => {
                let source = self.value_of(&repetition.source)?;
                self.repeat(repetition, &source, 0, out)?;
            }
            Stmt::Set(target, expr) => {
                let value = self.value_of(expr)?;
                self.assign(target, value)?;
            }
            Stmt::With(assignments, body) => {
                let values = assignments.iter().map(|(_, expr)| self.value_of(expr));
                let values = values.collect::<Outcome<Vec<_>>>()?;
                return self.in_frame(|inner| {
                    for ((target, _), value) in assignments.iter().zip(values) {
                        inner.assign(target, value)?;
                    }
                    inner.execute(body, out)
                });
            }
            Stmt::Macro(definition) => {
                let value = Callable::Macro(definition.clone(), self.pin());
                self.bind(&definition.name, value.into());
            }
            Stmt::Call(callee, arguments, body) => {
                self.note_call(None);
                let (callee, mut args) = (self.value_of(callee)?, self.arguments(arguments)?);
                args.keyword
                    .push(("caller".into(), Callable::Macro(body.clone(), self.pin()).into()));
                let value = self.call(&callee, args)?;
                self.print(value, out)?;
            }
            Stmt::Block(block) => self.run_block(&block.name, 0, out)?,
            Stmt::Extends(name) => self.extend(name)?,
            Stmt::Include { name, ignore_missing, with_context } => {
                self.include(name, *ignore_missing, *with_context, out)?;
            }
            Stmt::Import { name, what, with_context } => self.import(name, what, *with_context)?,
            Stmt::Break => return Ok(Flow::Break),
            Stmt::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn print(&self, value: Data, out: &mut Output) -> Outcome<()> {
        finalized(self.context, value)?.map_or(Ok(()), |piece| out.push(piece, self.context))
    }

    fn holds(&mut self, condition: &Expr) -> Outcome<bool> {
        self.value_of(condition)?.truth()
    }

    pub(super) fn assign(&mut self, target: &Target, value: Data) -> Outcome<()> {
        match target {
            Target::Name(name) => self.bind(name, value),
            Target::Attribute(subject, name) => match self.value_of(subject)?.defined()?.object() {
                Some(Object::Namespace(names)) => names.set(name.as_str(), value),
                _ => fail!("cannot assign attribute on non-namespace object"),
            },
            Target::Tuple(targets) => {
                let (values, expected) = (value.items()?, targets.len());
                match values.len() {
                    got if got > expected => {
                        fail!("too many values to unpack (expected {expected})")
                    }
                    got if got < expected => {
                        fail!("not enough values to unpack (expected {expected}, got {got})")
                    }
                    _ => {}
                }
                for (target, value) in targets.iter().zip(values.iter()) {
                    self.assign(target, value.clone())?;
                }
            }
        }
        Ok(())
    }

    fn admits(&mut self, repetition: &For, item: &Data) -> Outcome<bool> {
        let Some(condition) = &repetition.condition else { return Ok(true) };
        self.in_frame(|inner| {
            inner.assign(&repetition.target, item.clone())?;
            inner.holds(condition)
        })
    }

    pub(super) fn repeat(
        &mut self,
        repetition: &Arc<For>,
        source: &Data,
        depth: usize,
        out: &mut Output,
    ) -> Outcome<()> {
        let mut items = source.items()?;
        if repetition.looks_ahead && repetition.condition.is_some() {
            let mut admitted = Vec::new();
            for item in items.iter() {
                if self.admits(repetition, item)? {
                    admitted.push(item.clone());
                }
            }
            items = admitted.into();
        }
        let recursion = repetition.recursive.then(|| (repetition.clone(), self.pin()));
        let mut state = Loop {
            items: items.clone(),
            index: 0,
            previous: None,
            depth,
            seen: Rc::default(),
            recursion,
        };
        let name = "loop".into();
        for item in items.iter() {
            if !repetition.looks_ahead && !self.admits(repetition, item)? {
                continue;
            }
            let flow = self.in_frame(|inner| {
                inner.assign(&repetition.target, item.clone())?;
                inner.bind(&name, Callable::Loop(state.clone()).into());
                inner.execute(&repetition.body, out)
            })?;
            state.index += 1;
            state.previous = Some(item.clone());
            if flow == Flow::Break {
                break;
            }
        }
        if state.index == 0 {
            self.in_frame(|inner| inner.execute(&repetition.otherwise, out))?;
        }
        Ok(())
    }
}
