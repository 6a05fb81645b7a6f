//! Stopping a resumed run where it differs from the run so far, unless the operator agrees.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::Run;
use crate::action;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::journal::Change;
use crate::sys::abridged;
use crate::transport::Error;

const NAMED_AT_MOST: usize = 10;

impl Run {
    /// Goes on only if the operator agrees to these changes, and to any of the environment.
    pub(super) async fn confirm(&self, changes: Vec<Change>) -> action::Result<()> {
        let mut all = self.journal.environment_changes();
        all.extend(changes);
        if all.is_empty() {
            return Ok(());
        }
        let _one_question_at_a_time = self.asking.lock().await;
        let new: Vec<_> = all.iter().filter(|change| !self.journal.is_accepted(change)).collect();
        if !new.is_empty() && !self.is_agreed(&described(&new)).await {
            return Err(Error::Cancelled.into());
        }
        for change in &all {
            self.journal.accept(change);
        }
        Ok(())
    }

    async fn is_agreed(&self, said: &str) -> bool {
        if self.operator.has_interrupted() {
            return false;
        }
        if self.options.resume.accept_changes {
            diagnostic::warn(Diagnostic::new(said));
            return true;
        }
        let answer = self.operator.ask(&format!("{said}.\nGo on? [y/N] "), false).await;
        let is_agreed =
            answer.is_some_and(|it| matches!(it.trim().to_lowercase().as_str(), "y" | "yes"));
        if !is_agreed {
            let problem = format!("stopped, because the resume differs from the run:\n{said}");
            self.stop(Diagnostic::new(problem).hint("undo that, or resume with --accept-changes"));
        }
        is_agreed
    }

    /// Starts nothing new, and ends the run with this error. No task counts as failed by it.
    pub(super) fn stop(&self, reason: Diagnostic) {
        self.stop_reason.lock().get_or_insert(reason);
        self.operator.interrupt();
    }

    /// A run succeeds only if it came to all that the earlier invocations did.
    pub async fn confirm_completion(&self) -> Result<()> {
        let unreached = {
            let inventory = self.variables().inventory();
            let mut outside_limit: HashSet<_> =
                inventory.host_names().iter().map(ToString::to_string).collect();
            for host in inventory.select("all")? {
                outside_limit.remove(host.as_str());
            }
            self.journal.unreached(&outside_limit)
        };
        match self.confirm(unreached).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.stop_reason.lock().take().unwrap_or_else(interrupted)),
        }
    }
}

fn interrupted() -> Diagnostic {
    Diagnostic { class: diagnostic::Class::Interrupted, ..Diagnostic::new("interrupted") }
}

/// A line for each sentence, with its hosts.
fn described(changes: &[&Change]) -> String {
    let mut hosts = IndexMap::<_, IndexSet<_>>::new();
    for change in changes {
        hosts.entry(&change.sentence).or_default().extend(change.host.clone());
    }
    let line = |(sentence, hosts): (&String, IndexSet<String>)| {
        if hosts.is_empty() {
            return sentence.clone();
        }
        format!("on {}, {sentence}", abridged(hosts, NAMED_AT_MOST, ", ", ", "))
    };
    abridged(hosts.into_iter().map(line), NAMED_AT_MOST, "\n", "\n")
}
