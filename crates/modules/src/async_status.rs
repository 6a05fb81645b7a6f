use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Failure, Module, Node, Plan, Report, Result, Traits};
use crate::protocol::Outcome;
use crate::spool::{Reader, Spool, State};
use crate::value::Map;

/// Look at a task that was started with `async` and `poll: 0`.
///
/// It must run as the same user as that task did.
///
/// ```yaml
/// - async_status: { jid: "{{ started.ansible_job_id }}" }
///   register: job
///   until: job.finished
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AsyncStatus {
    /// The task's `ansible_job_id`.
    jid: String,
    /// `cleanup` removes the job's result from the node, and leaves a running job running.
    #[serde(default)]
    mode: Mode,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Status,
    Cleanup,
}

impl Module for AsyncStatus {
    const TRAITS: Traits = Traits { collects_jobs: true, ..Traits::NONE };

    /// The record to remove.
    type Step = PathBuf;

    fn plan(&self, _node: &Node) -> Result<Plan<PathBuf>> {
        let mut report = Report::new().with("ansible_job_id", &self.jid).with("changed", false);
        report =
            report.with("started", 1).with("finished", 1).with("stdout", "").with("stderr", "");
        let Some(path) = Spool::of_this_user().find(&self.jid) else {
            return Err(report.into_failure("could not find job"));
        };
        if self.mode == Mode::Cleanup {
            let report = report.with("started", 0).with("finished", 0).with("erased", &path);
            return Ok(Plan::new(vec![path], report));
        }
        report.set("results_file", &path);
        let state = Reader::open(&path).and_then(|mut reader| reader.look(|_, _, _| {}));
        let result = match state.map_err(|error| Failure::at("read", &path, error))? {
            State::Running { .. } => Ok(Map::new().with("finished", 0)),
            State::Ended(outcome) => Outcome::from_body(&outcome).into_result(),
            State::Withdrawn => Outcome::Vanished.into_result(),
        };
        match result {
            Ok(result) => result.named().for_each(|(field, value)| report.set(field, value)),
            Err(problem) => return Err(report.into_failure(problem)),
        }
        Ok(Plan::unchanged(report))
    }

    fn apply(&self, record: PathBuf, _node: &Node, _report: &mut Report) -> Result<()> {
        fs::remove_file(&record).map_err(|error| Failure::at("remove", &record, error))
    }
}
