//! Hosts that come back in a resume to a task that others have finished.

use std::collections::HashSet;

use tokio::sync::watch;

use super::batch::{Batch, HostIndex, Strategy};
use super::execution::{Execution, Outcome};
use super::host_state::HostState;
use super::steps::ExecutionPath;
use crate::event::TaskInfo;
use crate::playbook::Task;

/// The hosts that ran the task before are compared first. If one would now act otherwise, as when
/// it is no longer the first of the play, the run stops before another repeats what it did.
pub struct ResumeBarrier {
    ran_before: HashSet<HostIndex>,
    /// Its receivers are the holds. The barrier opens when the last is dropped.
    comparing: watch::Sender<()>,
}

/// Keeps the barrier closed. Its host drops it on finishing the task, or on sending a job, because
/// a job that is under way may be waiting for the hosts that are still to start.
pub type BarrierHold = watch::Receiver<()>;

impl ResumeBarrier {
    pub fn hold_for(&self, host: HostIndex) -> Option<BarrierHold> {
        if self.ran_before.contains(&host) { Some(self.comparing.subscribe()) } else { None }
    }

    pub async fn wait(&self, execution: &Execution) {
        if !self.ran_before.contains(&execution.host_index) {
            self.comparing.closed().await;
        }
    }
}

impl Batch {
    /// `None` unless the task ran before, and is new to some of `hosts`.
    pub(super) async fn resume_barrier(
        &self,
        task: &Task,
        hosts: &[HostIndex],
        path: &ExecutionPath,
    ) -> Option<ResumeBarrier> {
        let (journal, task) = (&self.run.journal, path.key.then(task.identity));
        let name = |&host: &HostIndex| self.host_names[host].as_str();
        let has_begun = journal.has_begun(task, hosts.iter().map(name))?;
        if !has_begun.contains(&false) {
            return None;
        }
        if self.options.strategy == Strategy::Linear {
            let mut absent =
                HashSet::<_>::from_iter(self.hosts_where(&self.all_hosts(), HostState::is_working));
            for host in hosts {
                absent.remove(host);
            }
            // A refusal stops the run, so that no host starts the task.
            let _ = self.run.confirm(journal.unreached_of(task, absent.iter().map(name))).await;
        }
        let ran_before = hosts.iter().zip(has_begun).filter(|(_, has_begun)| *has_begun);
        let ran_before = ran_before.map(|(host, _)| *host).collect();
        Some(ResumeBarrier { ran_before, comparing: watch::Sender::default() })
    }

    /// Call only once a task has ended, so that the items of its loop do not count against each other.
    pub(super) fn note_resume_change(&self, info: &TaskInfo, host: HostIndex, outcome: &Outcome) {
        let Some(invocation_number) = outcome.changed_in else { return };
        let latest = &mut self.run.resume_changes.lock().latest;
        if latest.as_ref().is_none_or(|(known, _)| *known < invocation_number) {
            *latest =
                Some((invocation_number, format!("'{}' on {}", info.title, self.host_names[host])));
        }
    }
}
