//! On a terminal, one line for a stretch of tasks that every host skipped, or that a resume replayed.

use std::collections::HashMap;

use super::gather::{StatusLine, counted};
use crate::event::{Detail, Report, Status};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Skipped,
    Replayed,
}

impl Cause {
    /// `None` for a result that must be shown.
    pub fn of(report: &Report) -> Option<Self> {
        match report.status {
            Status::Skipped => Some(Self::Skipped),
            Status::Failed { ignored: false } | Status::Unreachable { ignored: false } => None,
            // A message may be new, or say something else this time.
            _ if report.detail == Detail::Always => None,
            _ => report.is_replayed.then_some(Self::Replayed),
        }
    }
}

/// The tasks since the last heading.
#[derive(Default)]
pub struct Folded {
    /// By id. Under `strategy: free`, each host comes to a task by itself.
    tasks: HashMap<String, Cause>,
    /// The latest of those, and its lines with their hosts, in case another host has more to say.
    latest: String,
    withheld: Vec<(StatusLine, String)>,
}

impl Folded {
    pub fn add(&mut self, task: &str, cause: Cause) {
        if self.latest != task {
            task.clone_into(&mut self.latest);
            self.withheld.clear();
        }
        let known = self.tasks.entry(task.to_owned()).or_insert(cause);
        *known = cause.max(*known);
    }

    /// Keeps a line of the task that was added last.
    pub fn withhold(&mut self, status_line: StatusLine, host: String) {
        self.withheld.push((status_line, host));
    }

    pub fn is_replayed(&self, task: &str) -> bool {
        self.tasks.get(task) == Some(&Cause::Replayed)
    }

    /// Gives back the lines of a task that is shown after all.
    pub fn unfold(&mut self, task: &str) -> Vec<(StatusLine, String)> {
        self.tasks.remove(task);
        if self.latest == task { std::mem::take(&mut self.withheld) } else { Vec::new() }
    }

    /// The line that stands for them all, if there are any.
    pub fn take_line(&mut self) -> Option<String> {
        let tasks = std::mem::take(self).tasks;
        let part = |(cause, words)| {
            let count = tasks.values().filter(|it| **it == cause).count();
            (count > 0).then(|| format!("{} {words}", counted(count, "task")))
        };
        let causes = [
            (Cause::Replayed, "replayed from the journal"),
            (Cause::Skipped, "skipped by every host"),
        ];
        let parts = Vec::from_iter(causes.into_iter().filter_map(part));
        (!parts.is_empty()).then(|| format!("({})", parts.join(", and ")))
    }
}
