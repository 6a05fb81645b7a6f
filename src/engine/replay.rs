//! An attempt, by way of the journal: replayed if it has ended before, and recorded if it runs.

use std::sync::atomic::Ordering;

use super::attempts::Prepared;
use super::remote::Machine;
use super::turn::Turn;
use super::{OnUnknown, Run};
use crate::action::{self, flags};
use crate::diagnostic::{self, Diagnostic};
use crate::identity::Fingerprint;
use crate::journal::{Change, Ending, Exact, Subject, TaskNote};
use crate::playbook::Setting;
use crate::transport::Error;
use crate::value::Map;

impl Turn<'_> {
    /// Lends the journal a description of this turn, which it works out only if it needs to.
    pub(super) fn with_subject<T>(
        &self,
        prepared: &Prepared,
        then: impl FnOnce(&Subject) -> T,
    ) -> T {
        let execution = self.execution;
        let about = || TaskNote {
            title: execution.info.title.clone(),
            file: execution.task.position.file.display().to_string(),
            line: execution.task.position.line,
            written: execution
                .task
                .source
                .to_value()
                .as_map()
                .map(Fingerprint::of)
                .unwrap_or_default(),
        };
        let arguments = || Fingerprint::of(&prepared.args);
        let host = execution.owner().map(|host| host.as_str());
        then(&Subject { host, task: execution.task_key, about: &about, arguments: &arguments })
    }

    pub(super) async fn replay_or_run(
        &self,
        prepared: &Prepared,
        attempt: u64,
    ) -> action::Result<Map> {
        let (step, run) = (&self.step, &self.execution.batch.run);
        if attempt == 1 {
            run.confirm(self.with_subject(prepared, |it| step.changes_since(it))).await?;
        }
        loop {
            let (recorded, was_under_way) = (step.ending(attempt), step.was_under_way(attempt));
            self.was_replayed.store(recorded.is_some(), Ordering::Relaxed);
            let is_open = was_under_way || step.is_doubted(attempt);
            let machine = Machine::new(self, prepared, attempt);
            let mut ending = match recorded {
                Some(ending) => revived(ending),
                None if step.left_a_raw_command(attempt) => Err(unrecorded_command().into()),
                None => {
                    step.enter_phase(2 * attempt - 1);
                    machine.within_timeout(self.dispatch(prepared, &machine)).await
                }
            };
            let mut is_news = machine.was_used() || was_under_way;
            match (&ending, run.options.on_unknown.filter(|_| is_open)) {
                // The operator ended it in an earlier sitting, and has now asked to go on.
                (Err(action::Error::Transport(Error::Cancelled)), _)
                    if was_under_way && !run.operator.has_interrupted() =>
                {
                    step.repeat(attempt);
                    continue;
                }
                (Err(action::Error::Transport(Error::Unknown { .. })), Some(OnUnknown::Rerun)) => {
                    step.repeat(attempt);
                    continue;
                }
                (Err(action::Error::Transport(Error::Unknown { .. })), Some(OnUnknown::Skip)) => {
                    (ending, is_news) = (Ok(taken_as_done()), true);
                }
                _ => {}
            }
            let remembered =
                ending.as_mut().ok().and_then(|result| result.remove(flags::REMEMBERED));
            if remembered.is_some_and(|flag| flag.is_truthy()) {
                self.with_subject(prepared, |subject| step.begin(subject));
                is_news = true;
            }
            if self.is_final(&ending) {
                if is_news {
                    step.end(attempt, || stored(&ending));
                }
                machine.release_jobs();
            }
            step.enter_phase(2 * attempt);
            return ending;
        }
    }

    /// False if the job's true result may still be had from its node.
    fn is_final(&self, ending: &action::Result<Map>) -> bool {
        match ending {
            Err(action::Error::Transport(Error::Cancelled)) => false,
            Err(action::Error::Transport(Error::Unreachable(_))) => {
                self.flag(Setting::IgnoreUnreachable) == Ok(Some(true))
            }
            _ => true,
        }
    }
}

impl Run {
    /// Goes on only if the operator agrees to these changes.
    pub(super) async fn confirm(&self, mut changes: Vec<Change>) -> action::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut refusal = self.refusal.lock().await;
        changes.retain(|change| !self.journal.is_accepted(change));
        if changes.is_empty() {
            return Ok(());
        }
        if refusal.is_none() {
            let said =
                changes.iter().map(|change| change.0.as_str()).collect::<Vec<_>>().join("\n");
            let is_accepted = if self.options.accept_changes {
                diagnostic::warn(Diagnostic::new(&said));
                true
            } else {
                let answer = self.operator.ask(&format!("{said}.\nGo on? [y/N] "), false).await;
                answer.is_some_and(|it| matches!(it.trim().to_lowercase().as_str(), "y" | "yes"))
            };
            if is_accepted {
                changes.iter().for_each(|change| self.journal.accept(change));
                return Ok(());
            }
            let hint = "undo the edit, or resume with --accept-changes";
            *refusal = Some(Diagnostic::new(format!("stopped before an edit: {said}")).hint(hint));
            self.operator.interrupt();
        }
        Err(Error::Cancelled.into())
    }
}

fn unrecorded_command() -> Error {
    let message = "the run stopped during this task, and a node keeps no record of a raw command, \
                   so its outcome is unknown; it was not run again";
    Error::Unknown { message: message.into(), unreachable: false }
}

fn taken_as_done() -> Map {
    let result =
        Map::new().with("changed", true).with("rc", 0).with("stdout", "").with("stderr", "");
    result.with("msg", "the outcome was unknown, and the operator took the task as done")
}

fn stored(ending: &action::Result<Map>) -> Ending {
    let result = |result: Map| Ending::Result(Exact(result.into()));
    match ending {
        Ok(given) => result(given.clone()),
        Err(action::Error::Failed(failure)) => result(failure.clone().into_result()),
        Err(action::Error::Invalid(cause)) => Ending::Invalid(cause.to_string()),
        Err(action::Error::Transport(error)) => match error.clone() {
            Error::TimedOut => Ending::TimedOut,
            Error::Unreachable(message) => Ending::Unreachable(message),
            Error::Unknown { message, unreachable } => Ending::Unknown { message, unreachable },
            Error::Failed(_) | Error::Cancelled => Ending::Failed(error.to_string()),
        },
    }
}

fn revived(ending: Ending) -> action::Result<Map> {
    Err(match ending {
        Ending::Result(Exact(result)) => return Ok(result.as_map().cloned().unwrap_or_default()),
        Ending::Invalid(message) => Diagnostic::new(message).into(),
        Ending::TimedOut => Error::TimedOut.into(),
        Ending::Failed(message) => Error::Failed(message).into(),
        Ending::Unreachable(message) => Error::Unreachable(message).into(),
        Ending::Unknown { message, unreachable } => Error::Unknown { message, unreachable }.into(),
    })
}
