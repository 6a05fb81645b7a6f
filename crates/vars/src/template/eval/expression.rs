//! Expressions.

use super::Evaluator;
use crate::template::context::OnUndefined;
use crate::template::error::{Outcome, fail, with_stack};
use crate::template::python::{Args, Data, Dict, Object};
use crate::template::syntax::{Argument, Expr};
use crate::template::{limits, reread};

impl Evaluator<'_> {
    /// An undefined result is a value until it is used, and so is a vault that cannot be opened.
    /// 2.18 raises any other fault at once.
    pub fn value_of(&mut self, expr: &Expr) -> Outcome<Data> {
        limits::step()?;
        match with_stack(|| self.compute(expr))? {
            Data::Undefined(fault)
                if self.context.is_legacy()
                    && !fault.is_undefined()
                    && fault.sealed_vault().is_none() =>
            {
                Err(fault)
            }
            // Whatever takes a text is likely to read all of it.
            Data::Str(text) => limits::scan(text.len()).map(|()| Data::Str(text)),
            value => Ok(value),
        }
    }

    fn compute(&mut self, expr: &Expr) -> Outcome<Data> {
        let context = self.context;
        Ok(match expr {
            Expr::Constant(value) => value.into(),
            Expr::Embedded(template) => {
                let rendered = context.render(template, OnUndefined::Fail)?;
                context.adopt(&reread::never_reread(&rendered))
            }
            Expr::Variable(name) => self.resolve(name),
            Expr::List(items) => self.values_of(items)?.into(),
            Expr::Tuple(items) => Data::tuple(self.values_of(items)?),
            Expr::Dict(entries) => {
                let dict = Dict::default();
                for (key, value) in entries {
                    dict.insert(&self.value_of(key)?, self.value_of(value)?)?;
                }
                dict.into()
            }
            Expr::Attribute(subject, name) => self.value_of(subject)?.attribute(name, context)?,
            Expr::Item(parts) => {
                self.value_of(&parts[0])?.item(&self.value_of(&parts[1])?, context)?
            }
            Expr::Slice(parts) => {
                let [subject, start, stop, step] = parts.each_ref().map(|part| self.value_of(part));
                subject?.slice([start?, stop?, step?])?
            }
            Expr::Not(operand) => (!self.value_of(operand)?.truth()?).into(),
            Expr::Negative(operand) => self.value_of(operand)?.negative()?,
            Expr::And(operands) | Expr::Or(operands) => {
                let left = self.value_of(&operands[0])?;
                let decided = left.truth()? == matches!(expr, Expr::Or(_));
                if decided { left } else { self.value_of(&operands[1])? }
            }
            Expr::Binary(operator, operands) => {
                operator.apply(&self.value_of(&operands[0])?, &self.value_of(&operands[1])?)?
            }
            Expr::Compare(first, links) => {
                let mut left = self.value_of(first)?;
                for (comparison, right) in links {
                    let right = self.value_of(right)?;
                    if !comparison.holds(&left, &right)? {
                        return Ok(false.into());
                    }
                    left = right;
                }
                true.into()
            }
            Expr::Choice(parts) => {
                let chosen = if self.value_of(&parts[0])?.truth()? { 1 } else { 2 };
                self.value_of(&parts[chosen])?
            }
            Expr::Absent => Data::Absent,
            Expr::Apply(plugin, subject, arguments) => self.apply(plugin, subject, arguments)?,
            Expr::Call(callee, arguments) => {
                let (callee, args) = (self.value_of(callee)?, self.arguments(arguments)?);
                self.note_call(Some(&callee));
                if context.is_legacy() {
                    self.call(&callee, args)?
                } else {
                    self.call_deferring(&callee, args)
                }
            }
            Expr::Capture(body) => {
                self.note_call(None);
                self.in_frame(|inner| inner.capture(body))?
            }
        })
    }

    /// Since 2.19 a call that fails gives an undefined value, and so does a method that is given one.
    fn call_deferring(&mut self, callee: &Data, args: Args) -> Data {
        let result = match (callee.object(), args.first_fault()) {
            (Some(Object::Method(..)), Some(fault)) => Err(fault.clone()),
            (Some(Object::Function(_)), _) => self.call(callee, args),
            _ => self.call(callee, args).and_then(Data::unrolled),
        };
        result.unwrap_or_else(|fault| Data::Undefined(fault.raised()))
    }

    fn values_of(&mut self, items: &[Expr]) -> Outcome<Vec<Data>> {
        items.iter().map(|item| self.value_of(item)).collect()
    }

    pub(super) fn arguments(&mut self, arguments: &[Argument]) -> Outcome<Args> {
        let mut args = Args::default();
        for argument in arguments {
            match argument {
                Argument::Positional(expr) => args.positional.push(self.value_of(expr)?),
                Argument::Keyword(name, expr) => {
                    args.keyword.push((name.clone(), self.value_of(expr)?))
                }
                Argument::Spread(expr) => {
                    let items = self.value_of(expr)?.items()?;
                    limits::check_items(items.len() as u128)?;
                    args.positional.extend_from_slice(&items);
                }
                Argument::SpreadKeywords(expr) => {
                    let Data::Dict(dict) = self.value_of(expr)?.defined()? else {
                        fail!("argument after ** must be a mapping");
                    };
                    for (name, value) in dict.pairs() {
                        args.keyword.push((name.text()?.clone(), value));
                    }
                }
            }
        }
        Ok(args)
    }
}
