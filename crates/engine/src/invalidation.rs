//! Which steps a resume is to run again: those that failed, and those that a `rescue`, an `always`
//! or a forced handler may have undone or spent.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::background::JobStart;
use super::batch::{Batch, HostIndex};
use super::carried_notifications::CarriedNotifications;
use super::host_state::HostState;
use super::iteration::{Finished, Iteration};
use super::steps::ExecutionPath;
use crate::event::{Status, TaskInfo};
use crate::journal::block_restart;
use crate::journal::identity::Key;
use crate::playbook::{Block, Step, Task};
use crate::value::Text;

/// The recorded steps of a block, or of forced handlers.
#[derive(Default)]
pub struct StepLog {
    /// In a block, a failed step is invalidated only when the block ends. Until then a resume must
    /// replay the failure, to get back into the `rescue` or `always` that it led to.
    is_block: bool,
    steps: Mutex<Vec<LoggedStep>>,
    pub carried: Option<CarriedNotifications>,
}

#[derive(Clone)]
struct LoggedStep {
    step: Key,
    /// `None` if it ran once for all.
    owner: Option<Text>,
    task: Arc<TaskInfo>,
    task_key: Key,
    in_cleanup: bool,
    failed: bool,
    /// The host that it ran for, and the handlers that it notified there.
    host: HostIndex,
    notified: Vec<Text>,
    /// A failed background job that this step reported. It must start again, or the step could only
    /// report the same failure.
    failed_job: Option<JobStart>,
    /// Its job may or may not have had its effect.
    unknown: bool,
}

impl Iteration<'_> {
    /// Invalidates a step that stopped its host, or logs it for the block or flush around it.
    pub(super) fn log_for_resume(&self, finished: &Finished) {
        let (execution, status) = (self.execution, finished.status());
        let run = &execution.batch.run;
        // An interruption ends templates too, and a step that failed before it could be compared
        // has not failed on its node. To invalidate either would run its command twice.
        let was_interrupted = finished.cause.is_some() && run.operator.has_interrupted();
        if finished.cut_short
            || was_interrupted
            || self.step.awaits_comparison()
            || !self.step.is_on_record()
        {
            return;
        }
        let failed = status == Status::Failed { ignored: false };
        let logged = LoggedStep {
            step: self.step.key,
            owner: execution.owner().cloned(),
            task: execution.info.clone(),
            task_key: execution.task_key,
            in_cleanup: execution.path.in_cleanup,
            failed,
            host: execution.host_index,
            notified: match status {
                Status::Changed => finished.notifications.clone(),
                _ => Vec::new(),
            },
            failed_job: if failed { finished.failed_job.clone() } else { None },
            unknown: finished.outcome_unknown,
        };
        let step_log = execution.path.step_log.as_ref();
        let is_unknown_and_unreachable =
            logged.unknown && status == Status::Unreachable { ignored: false };
        if is_unknown_and_unreachable
            || (logged.failed && !step_log.is_some_and(|step_log| step_log.is_block))
        {
            if run.journal.is_broken() && !logged.unknown {
                // A resume will not hear of the failure, so it must not find it on the node either.
                self.release_at_once();
            }
            execution.batch.invalidate([logged], None);
        } else if let Some(step_log) = step_log {
            step_log.steps.lock().push(logged);
        }
    }
}

/// The outermost block that has a `rescue` or an `always`. If a host leaves it failed, a resume
/// starts the block again from its top on that host.
pub struct RestartableBlock {
    key: Key,
    first_task: Arc<Task>,
    step_log: Arc<StepLog>,
    pub path: ExecutionPath,
}

impl Batch {
    fn invalidate(
        &self,
        steps: impl IntoIterator<Item = LoggedStep>,
        announcement: Option<String>,
    ) {
        let journal = &self.run.journal;
        let (unknown, known): (Vec<_>, Vec<_>) = steps.into_iter().partition(|it| it.unknown);
        for logged in &unknown {
            journal.mark_outcome_unknown(logged.step);
        }
        journal.invalidate(known.iter().map(|logged| logged.step).collect(), announcement);
        for JobStart { step, description } in known.into_iter().filter_map(|it| it.failed_job) {
            let announcement = format!("{description} starts again: its background job failed.");
            journal.invalidate(vec![step], Some(announcement));
        }
    }

    /// An unreachable host is left out, because a resume goes on where it was lost.
    pub(super) fn failed_and_reachable(&self, hosts: &[HostIndex]) -> Vec<HostIndex> {
        let state = self.state();
        let has_failed =
            |&host: &HostIndex| state.host(host).has_failed() && !state.host(host).is_unreachable();
        hosts.iter().copied().filter(has_failed).collect()
    }

    /// Takes from the log what these hosts did, and what was done once for all.
    fn take_steps(
        &self,
        step_log: &StepLog,
        hosts: &[HostIndex],
    ) -> (Vec<LoggedStep>, Vec<LoggedStep>) {
        let names: HashSet<_> = self.names(hosts).into_iter().collect();
        let is_theirs = |it: &LoggedStep| it.owner.as_ref().is_none_or(|name| names.contains(name));
        let steps = std::mem::take(&mut *step_log.steps.lock());
        steps.into_iter().filter(is_theirs).partition(|it| it.owner.is_some())
    }

    pub(super) fn invalidate_forced_handlers(&self, step_log: &StepLog, failed: &[HostIndex]) {
        if failed.is_empty() {
            return;
        }
        let (own, shared) = self.take_steps(step_log, failed);
        let steps = [own, shared].concat();
        let announcement = format!(
            "These handlers were forced after a failure on {}, and run again: {}.",
            self.host_list(failed).join(", "),
            cited(&steps)
        );
        self.invalidate(steps, Some(announcement));
    }

    fn host_list(&self, hosts: &[HostIndex]) -> Vec<String> {
        hosts.iter().map(|&host| self.host_names[host].to_string()).collect()
    }

    pub(super) fn restartable_block(
        &self,
        block: &Block,
        hosts: &[HostIndex],
        path: &ExecutionPath,
    ) -> Option<RestartableBlock> {
        let is_plain = block.rescue.is_empty() && block.always.is_empty();
        if is_plain || path.step_log.as_ref().is_some_and(|step_log| step_log.is_block) {
            return None;
        }
        let first_task = first_task(block)?.clone();
        let key = path.key.then(first_task.identity);
        let carried = Some(self.carried_into(key, hosts));
        let step_log = Arc::new(StepLog { is_block: true, carried, ..StepLog::default() });
        let path = ExecutionPath { step_log: Some(step_log.clone()), ..path.clone() };
        Some(RestartableBlock { key, first_task, step_log, path })
    }

    /// Records what the block notified, for its next start. A flush inside it may have used a
    /// notification up on a handler that failed, or whose work was then undone.
    fn carry_notifications(&self, block: Key, step_log: &StepLog, failed: &[HostIndex]) {
        let mut notified = HashMap::<_, HashSet<_>>::new();
        for step in step_log.steps.lock().iter() {
            let notifiers = step.notified.iter().map(|name| (step.task_key, name.to_string()));
            notified.entry(step.host).or_default().extend(notifiers);
        }
        for host in failed {
            let notifiers = Vec::from_iter(notified.remove(host).unwrap_or_default());
            self.run.journal.note_restart(block, &self.host_names[*host], notifiers);
        }
    }

    pub(super) fn leave_restartable_block(
        &self,
        RestartableBlock { key, first_task, step_log, .. }: RestartableBlock,
        hosts: &[HostIndex],
    ) {
        if self.run.operator.has_interrupted() {
            return;
        }
        if let Some(carried) = &step_log.carried {
            self.deliver_all_carried(carried);
        }
        if self.state().too_many_failed {
            // The play stopped at once, so nothing was undone: only each host's last step counts.
            let (steps, mut seen) = (step_log.steps.lock(), HashSet::new());
            let last = steps.iter().rev().filter(|logged| seen.insert(&logged.owner));
            return self.invalidate(last.filter(|logged| logged.failed).cloned(), None);
        }
        let failed = self.failed_and_reachable(hosts);
        if failed.is_empty() {
            return;
        }
        self.carry_notifications(key, &step_log, &failed);
        let (mut steps, shared) = self.take_steps(&step_log, &failed);
        let position = first_task.position.to_string();
        let mut announcement = block_restart(&position, &self.host_list(&failed));
        // What ran once for all stands for the hosts that got through, unless it may be undone too.
        let none_got_through = self.hosts_where(hosts, HostState::is_working).is_empty();
        if !shared.is_empty() && (none_got_through || shared.iter().any(|it| it.in_cleanup)) {
            announcement += &format!(" What it runs once for all runs again: {}.", cited(&shared));
            steps.extend(shared);
        }
        self.invalidate(steps, Some(announcement));
    }
}

fn cited(steps: &[LoggedStep]) -> String {
    let cite = |it: &LoggedStep| format!("'{}' ({})", it.task.title, it.task.position);
    Vec::from_iter(BTreeSet::from_iter(steps.iter().map(cite))).join(", ")
}

fn first_task(block: &Block) -> Option<&Arc<Task>> {
    block.body.iter().chain(&block.rescue).chain(&block.always).find_map(|step| match step {
        Step::Task(task) => Some(task),
        Step::Block(inner) => first_task(inner),
        Step::RoleEnd(_) | Step::Repeated(_) => None,
    })
}
