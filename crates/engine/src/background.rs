//! Jobs that were started with `async`, from their start to their removal.

use std::collections::HashMap;
use std::time::Duration;

use super::attempts::Prepared;
use super::connection;
use super::iteration::Iteration;
use crate::event::Event;
use crate::journal::identity::Key;
use crate::protocol::Outcome;
use crate::template::Dialect;
use crate::transport::Target;
use crate::value::{Map, Value};

/// By job id.
#[derive(Default)]
pub struct BackgroundJobs {
    starts: HashMap<String, JobStart>,
    /// Those that no later run will ask for. A task may, so they stay until the run has succeeded.
    spent: HashMap<String, Target>,
}

impl BackgroundJobs {
    pub fn take_spent(&mut self) -> HashMap<String, Target> {
        std::mem::take(&mut self.spent)
    }
}

/// The step that started a job.
#[derive(Clone)]
pub struct JobStart {
    pub step: Key,
    /// Its task and its host, as a message names them.
    pub description: String,
}

impl Iteration<'_> {
    /// Takes note of an attempt's result. If that tells of a job that failed, gives the job's
    /// start.
    pub(super) fn follow_background_job(
        &self,
        prepared: &Prepared,
        result: &Map,
    ) -> Option<JobStart> {
        let id = result.get("ansible_job_id")?.to_string();
        let run = &self.execution.batch.run;
        let jobs = &run.background_jobs;
        if prepared.limits.background {
            if !self.task().register.keeps_results() && !run.options.is_ad_hoc {
                self.mark_spent(id.clone());
            }
            let description =
                format!("{} on {}", self.task_description().cited(), self.execution.host);
            jobs.lock().starts.insert(id, JobStart { step: self.step.key, description });
            return None;
        }
        let has_ended = result.flag("finished") && result.contains("results_file");
        if !prepared.resolved.traits.collects_jobs || prepared.check_mode || !has_ended {
            return None;
        }
        let start = jobs.lock().starts.get(&id).cloned();
        // A job that another run started stays on its node, because later runs may ask for it too.
        if start.is_some() || self.no_log() {
            self.mark_spent(id);
        }
        let message = result.get("msg").and_then(Value::as_str).unwrap_or_default();
        if result.flag("failed") && !Outcome::tells_of_unknown(message) { start } else { None }
    }

    /// Prints Ansible's `ASYNC` lines, on which CI systems that end a silent job rely.
    pub(super) async fn polled<E>(
        &self,
        id: &str,
        poll: Option<u64>,
        mut job: impl Future<Output = Result<Map, E>> + Unpin,
    ) -> Result<Map, E> {
        let execution = self.execution;
        let Some(seconds) = poll else { return job.await };
        let say = |state: &str, more: &str| {
            let line = format!("ASYNC {state} on {}: jid={id}{more}", execution.host);
            execution.batch.run.operator.tell(&Event::Poll(&line));
        };
        loop {
            match tokio::time::timeout(Duration::from_secs(seconds), &mut job).await {
                Ok(ended) => {
                    let is_ok = ended.as_ref().is_ok_and(|result| !result.flag("failed"));
                    say(if is_ok { "OK" } else { "FAILED" }, "");
                    return ended;
                }
                Err(_) if self.renderer.dialect() == Dialect::V218 => {
                    say("POLL", " started=1 finished=0");
                }
                Err(_) => say("POLL", " started=True finished=False"),
            }
        }
    }

    fn mark_spent(&self, job: String) {
        if let Ok(target) = connection::target(self) {
            self.execution.batch.run.background_jobs.lock().spent.insert(job, target);
        }
    }
}
