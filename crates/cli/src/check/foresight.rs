//! Rendering before a run, and telling whether the run would get the same.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::names::Names;
use crate::playbook::Project;
use crate::template::{Binding, Renderer, ReplayLog, Scope};
use crate::value::{Position, Text, Value};
use crate::vars::Stack;

/// One host's variables at one task.
#[derive(Clone)]
pub struct Foresight<'a> {
    pub project: &'a Project,
    pub names: &'a Names,
    pub stack: Stack,
    /// The task's place among all that the playbooks come to.
    pub order: usize,
    /// The variable of the task's own loop, once `stack` has an item in it.
    pub item: Option<Text>,
}

/// What some rendering gave.
pub enum Seen<T> {
    /// It read nothing that a run can change.
    Certain(T),
    /// The same, unless a task that may set any variable has set one that it read.
    Presumed(T),
    /// It read a fact.
    ByPlatform,
    Uncertain,
}

impl Foresight<'_> {
    pub fn see<T, E>(&self, render: impl FnOnce(&Renderer) -> Result<T, E>) -> Seen<Result<T, E>> {
        let reads = Arc::new(Reads::default());
        let scope = Watched { stack: self.stack.clone(), reads: reads.clone() };
        let outcome = render(&self.project.variables.templar.renderer(Arc::new(scope)));
        let noted = reads.0.lock();
        if noted.names.iter().any(|(name, _)| Names::is_fact(name)) {
            return Seen::ByPlatform;
        }
        let is_given =
            |name: &Text| self.item.as_ref() == Some(name) || self.project.variables.is_extra(name);
        let mut others = noted.names.iter().filter(|(name, _)| !is_given(name));
        // An error lists the names once, for its hint.
        let has_listed = noted.listings > usize::from(outcome.is_err());
        if noted.is_external
            || has_listed
            || others.clone().any(|(name, _)| self.names.is_set_by(name, self.order))
        {
            Seen::Uncertain
        } else if others
            .any(|(name, is_defined)| self.names.may_be_set_by(name, *is_defined, self.order))
        {
            Seen::Presumed(outcome)
        } else {
            Seen::Certain(outcome)
        }
    }
}

struct Watched {
    stack: Stack,
    reads: Arc<Reads>,
}

#[derive(Default)]
struct Reads(Mutex<Noted>);

#[derive(Default)]
struct Noted {
    /// Each with whether it is defined.
    names: Vec<(Text, bool)>,
    listings: usize,
    is_external: bool,
}

impl Scope for Watched {
    fn get(&self, name: &str) -> Option<Binding> {
        let binding = self.stack.get(name);
        self.reads.0.lock().names.push((name.into(), binding.is_some()));
        binding
    }

    /// What lists the variables is uncertain anyway, and an error's hint would cost a search.
    fn names(&self) -> Vec<Text> {
        self.reads.0.lock().listings += 1;
        Vec::new()
    }

    fn origin(&self, name: &str) -> Option<Position> {
        self.stack.origin(name)
    }

    fn replay_log(&self) -> Option<Arc<dyn ReplayLog>> {
        Some(self.reads.clone())
    }
}

impl ReplayLog for Reads {
    /// The outcome is lost by now, so any answer will do, and nothing outside is asked.
    fn recall(&self, _: &Value, _: &Value) -> Option<Value> {
        self.0.lock().is_external = true;
        Some(Value::Null)
    }

    fn record(&self, _: &Value, _: &Value, _: &Value) {}

    fn note_file(&self, _: &Path) {}
}
