//! An attempt, by way of the journal: replayed if it has ended before, and recorded if it runs.

use std::sync::atomic::Ordering;

use super::OnUnknown;
use super::attempts::Prepared;
use super::iteration::Iteration;
use super::prompts::require_hidden_answer_again;
use super::remote::RemoteHost;
use crate::action::{self, flags};
use crate::diagnostic::Diagnostic;
use crate::journal::identity::Fingerprint;
use crate::journal::{Ending, LosslessValue, Phase, StepDescription, TaskDescription};
use crate::playbook::Setting;
use crate::transport::Error;
use crate::value::{Map, Value};

impl Iteration<'_> {
    pub(super) fn task_description(&self) -> TaskDescription {
        let (task, title) = (self.task(), self.execution.info.title.clone());
        let written = task.source.to_value().as_map().map(Fingerprint::of).unwrap_or_default();
        let file = task.position.file.display().to_string();
        TaskDescription { title, file, line: task.position.line, written }
    }

    /// Calls `then` with a description of this step. Its costly parts are closures, because the
    /// journal
    /// seldom needs them.
    pub(super) fn with_description<T>(
        &self,
        prepared: &Prepared,
        then: impl FnOnce(&StepDescription) -> T,
    ) -> T {
        let execution = self.execution;
        then(&StepDescription {
            host: execution.owner().map(|host| host.as_str()),
            task: execution.task_key,
            is_handler: execution.path.in_flush,
            about: &|| self.task_description(),
            arguments: &|| Fingerprint::of(&prepared.args),
        })
    }

    pub(super) async fn replay_or_run(
        &self,
        prepared: &Prepared,
        attempt: u64,
    ) -> action::Result<Map> {
        let (step, run) = (&self.step, &self.execution.batch.run);
        loop {
            let (recorded, was_under_way) = (step.ending(attempt), step.was_under_way(attempt));
            self.was_replayed.store(recorded.is_some(), Ordering::Relaxed);
            let is_open = was_under_way || step.has_unknown_outcome(attempt);
            let remote = RemoteHost::new(self, prepared, attempt);
            let mut ending = match recorded {
                Some(ending) => from_stored(ending),
                None if step.left_a_raw_command(attempt) => Err(unrecorded_command().into()),
                None => {
                    step.enter_phase(Phase::Attempt(attempt));
                    remote.within_timeout(self.dispatch(prepared, &remote)).await
                }
            };
            let mut must_record = remote.was_used() || was_under_way;
            if must_record {
                run.is_catching_up.store(false, Ordering::Relaxed);
            }
            let on_unknown = if is_open { run.options.resume.on_unknown } else { None };
            match (&ending, on_unknown) {
                // The operator ended it in an earlier invocation, and has now asked to go on.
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
                    ending = Ok(taken_as_done());
                    must_record = true;
                }
                _ => {}
            }
            ending = ending.and_then(|result| self.with_hidden_answer(result));
            let remembered =
                ending.as_mut().ok().and_then(|result| result.remove(flags::REMEMBERED));
            if remembered.is_some_and(|flag| flag.is_truthy()) {
                self.with_description(prepared, |description| step.begin(description, || None));
                must_record = true;
            }
            // The step changed its node before it was invalidated, so it may now find nothing to
            // do. It
            // still reports a change, or its handlers would not run.
            if let Ok(result) = &mut ending
                && step.changed_before()
            {
                result.insert("changed", true);
            }
            if self.is_final(&ending) {
                if must_record {
                    step.end(attempt, || stored(&ending));
                }
                remote.release_jobs();
            }
            step.enter_phase(Phase::AfterAttempt(attempt));
            return ending;
        }
    }

    fn with_hidden_answer(&self, mut result: Map) -> action::Result<Map> {
        if let Some(Value::Bool(is_given)) = result.remove(flags::HIDDEN_ANSWER)
            && let Err(error) = require_hidden_answer_again(&*self.step, "pause", is_given)
        {
            let error = error.at(&self.task().position).hint("resume on a terminal");
            self.execution.batch.run.stop(error);
            return Err(Error::Cancelled.into());
        }
        Ok(result)
    }

    /// False if the job's true result may still be had from its node.
    fn is_final(&self, ending: &action::Result<Map>) -> bool {
        match ending {
            Err(action::Error::Transport(Error::Cancelled)) => false,
            Err(action::Error::Invalid(_)) => !self.execution.batch.run.operator.has_interrupted(),
            Err(action::Error::Transport(Error::Unreachable(_))) => {
                self.flag(Setting::IgnoreUnreachable) == Ok(Some(true))
            }
            _ => true,
        }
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
    let result = |result: Map| Ending::Result(LosslessValue(result.into()));
    match ending {
        Ok(given) => result(given.clone()),
        Err(action::Error::Failed(failure)) => result(failure.clone().into_result()),
        Err(action::Error::Invalid(cause)) => Ending::Invalid(cause.message.clone()),
        Err(action::Error::Transport(error)) => match error.clone() {
            Error::TimedOut => Ending::TimedOut,
            Error::Unreachable(message) => Ending::Unreachable(message),
            Error::Unknown { message, unreachable } => Ending::Unknown { message, unreachable },
            Error::Failed(_) | Error::Cancelled => Ending::Failed(error.to_string()),
        },
    }
}

fn from_stored(ending: Ending) -> action::Result<Map> {
    Err(match ending {
        Ending::Result(LosslessValue(result)) => {
            return Ok(result.as_map().cloned().unwrap_or_default());
        }
        Ending::Invalid(message) => Diagnostic::new(message).into(),
        Ending::TimedOut => Error::TimedOut.into(),
        Ending::Failed(message) => Error::Failed(message).into(),
        Ending::Unreachable(message) => Error::Unreachable(message).into(),
        Ending::Unknown { message, unreachable } => Error::Unknown { message, unreachable }.into(),
    })
}
