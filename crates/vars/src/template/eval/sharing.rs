//! A costly chain of filters, such as `groups.web | map('extract', hostvars, 'ip')`, is worked out
//! once for all hosts, even where the expression around it is each host's own.

use super::Evaluator;
use crate::template::Binding;
use crate::template::error::Outcome;
use crate::template::plugins::Plugin;
use crate::template::python::{Data, Object};
use crate::template::syntax::{Argument, Expr};

/// The methods of lists and mappings that change nothing.
const READING_METHODS: [&str; 6] = ["count", "get", "index", "items", "keys", "values"];

#[derive(Default)]
pub struct Parts {
    pub begun: usize,
    /// The number of the innermost that is under way, counted from 1.
    current: usize,
    /// The lowest number of parts that had begun when a variable was rendered, among those used
    /// again since. The parts with higher numbers do not know what that variable read.
    oldest_used: Option<usize>,
    /// From then on, the template's variables may differ from the scope's.
    may_have_changed_data: bool,
}

impl Evaluator<'_> {
    pub(super) fn apply(
        &mut self,
        plugin: &Plugin,
        subject: &Expr,
        arguments: &[Argument],
    ) -> Outcome<Data> {
        let context = self.context;
        let apply = |this: &mut Self| {
            let subject = this.value_of(subject)?;
            plugin.apply(context, subject, this.arguments(arguments)?)
        };
        let has_own_names =
            || self.frames.iter().any(|frame| frame.sealed || !frame.names.is_empty());
        if self.parts.may_have_changed_data || has_own_names() {
            return apply(self);
        }
        context.shared_part(&plugin.results, &mut || {
            self.parts.begun += 1;
            let number = self.parts.begun;
            let outer = std::mem::replace(&mut self.parts.current, number);
            let used_before = self.parts.oldest_used.take();
            let result = apply(self);
            let parts = &mut self.parts;
            let knows_its_reads = parts.oldest_used.is_none_or(|oldest| oldest >= number);
            parts.current = outer;
            parts.oldest_used = parts.oldest_used.into_iter().chain(used_before).min();
            (result, knows_its_reads && !parts.may_have_changed_data)
        })
    }

    /// A variable with no template in it is all that it reads, so it is simply read again.
    pub(super) fn note_second_use(&mut self, name: &str, parts_begun: usize) {
        if parts_begun >= self.parts.current {
            return;
        }
        let is_plain =
            |binding| matches!(binding, Binding::Value(raw) if !raw.contents().unrendered);
        if !self.context.binding(name).is_some_and(is_plain) {
            self.parts.oldest_used = self.parts.oldest_used.into_iter().chain([parts_begun]).min();
        }
    }

    /// `None` stands for statements inside an expression.
    pub(super) fn note_call(&mut self, callee: Option<&Data>) {
        self.parts.may_have_changed_data |= !match callee.and_then(Data::object) {
            Some(Object::Function(_) | Object::Method(Data::Str(_), _)) => true,
            Some(Object::Method(_, name)) => READING_METHODS.contains(&name.as_str()),
            _ => false,
        };
    }
}
