//! Which steps a resume is to run again: those that failed, and those that a `rescue`, an `always`
//! or a forced handler may have undone or spent.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::background::JobStart;
use super::batch::{Batch, Failure, Seat, Standing};
use super::carrying::CarriedNotifications;
use super::steps::Place;
use super::turn::{Finished, Turn};
use crate::event::{Status, TaskInfo};
use crate::journal::block_restart;
use crate::journal::identity::Key;
use crate::playbook::{Block, Step, Task};
use crate::value::Text;

/// The recorded steps of a block, or of forced handlers.
#[derive(Default)]
pub struct Trail {
    /// In a block, a failure stands until the block ends: a resume must go on with the section
    /// that the failure led to.
    is_block: bool,
    steps: Mutex<Vec<Trodden>>,
    pub carried: Option<CarriedNotifications>,
}

#[derive(Clone)]
struct Trodden {
    step: Key,
    /// `None` if it ran once for all.
    host: Option<Text>,
    task: Arc<TaskInfo>,
    task_key: Key,
    in_cleanup: bool,
    failed: bool,
    /// The host that it ran for, and the handlers that it notified there.
    seat: Seat,
    notified: Vec<Text>,
    /// To ask again about a job that failed would only fail again.
    failed_job: Option<JobStart>,
    unknown: bool,
}

impl Turn<'_> {
    pub(super) fn leave_trace(&self, finished: &Finished) {
        let (execution, status) = (self.execution, finished.status());
        let run = &execution.batch.run;
        // An interruption ends templates too, and a step that failed before it could be compared has
        // not failed on its node. To undo either would run its command twice.
        let was_interrupted = finished.cause.is_some() && run.operator.has_interrupted();
        if finished.cut_short
            || was_interrupted
            || self.step.awaits_comparison()
            || !self.step.is_on_record()
        {
            return;
        }
        let failed = status == Status::Failed { ignored: false };
        let trodden = Trodden {
            step: self.step.key,
            host: execution.owner().cloned(),
            task: execution.info.clone(),
            task_key: execution.task_key,
            in_cleanup: execution.place.in_cleanup,
            failed,
            seat: execution.seat,
            notified: match status {
                Status::Changed => finished.notifications.clone(),
                _ => Vec::new(),
            },
            failed_job: finished.failed_job.clone().filter(|_| failed),
            unknown: finished.outcome_unknown,
        };
        let trail = execution.place.trail.as_ref();
        let is_lost = trodden.unknown && status == Status::Unreachable { ignored: false };
        if is_lost || (trodden.failed && !trail.is_some_and(|trail| trail.is_block)) {
            if run.journal.is_broken() && !trodden.unknown {
                // A resume will not hear of the failure, so it must not find it on the node either.
                self.release_at_once();
            }
            execution.batch.undo([trodden], None);
        } else if let Some(trail) = trail {
            trail.steps.lock().push(trodden);
        }
    }
}

/// The outermost block that has a `rescue` or an `always`.
pub struct Guard {
    key: Key,
    first_task: Arc<Task>,
    trail: Arc<Trail>,
    pub place: Place,
}

impl Batch {
    fn undo(&self, steps: impl IntoIterator<Item = Trodden>, announcement: Option<String>) {
        let journal = &self.run.journal;
        let (unknown, known): (Vec<_>, Vec<_>) = steps.into_iter().partition(|it| it.unknown);
        unknown.iter().for_each(|trodden| journal.doubt(trodden.step));
        journal.void(known.iter().map(|trodden| trodden.step).collect(), announcement);
        for JobStart { step, description } in known.into_iter().filter_map(|it| it.failed_job) {
            let announcement = format!("{description} starts again: its background job failed.");
            journal.void(vec![step], Some(announcement));
        }
    }

    /// Those of `seats` that have failed, and are not still to finish what they were doing.
    pub(super) fn failed_for_good(&self, seats: &[Seat]) -> Vec<Seat> {
        let state = self.state();
        let has_failed = |&seat: &Seat| {
            let standing = &state.standings[seat];
            standing.failure != Failure::None && !standing.unreachable
        };
        seats.iter().copied().filter(has_failed).collect()
    }

    /// Takes from the trail what these hosts did, and what was done once for all.
    fn take_steps(&self, trail: &Trail, seats: &[Seat]) -> (Vec<Trodden>, Vec<Trodden>) {
        let hosts: HashSet<_> = self.names(seats).into_iter().collect();
        let is_theirs = |it: &Trodden| it.host.as_ref().is_none_or(|host| hosts.contains(host));
        let steps = std::mem::take(&mut *trail.steps.lock());
        steps.into_iter().filter(is_theirs).partition(|it| it.host.is_some())
    }

    pub(super) fn undo_forced_handlers(&self, trail: &Trail, failed: &[Seat]) {
        if failed.is_empty() {
            return;
        }
        let (own, shared) = self.take_steps(trail, failed);
        let steps = [own, shared].concat();
        let announcement = format!(
            "These handlers were forced after a failure on {}, and run again: {}.",
            self.host_list(failed).join(", "),
            cited(&steps)
        );
        self.undo(steps, Some(announcement));
    }

    fn host_list(&self, seats: &[Seat]) -> Vec<String> {
        seats.iter().map(|&seat| self.hosts[seat].to_string()).collect()
    }

    pub(super) fn guard(&self, block: &Block, seats: &[Seat], place: &Place) -> Option<Guard> {
        let is_plain = block.rescue.is_empty() && block.always.is_empty();
        if is_plain || place.trail.as_ref().is_some_and(|trail| trail.is_block) {
            return None;
        }
        let first_task = first_task(block)?.clone();
        let key = place.path.then(first_task.identity);
        let carried = Some(self.carried_into(key, seats));
        let trail = Arc::new(Trail { is_block: true, carried, ..Trail::default() });
        let place = Place { trail: Some(trail.clone()), ..place.clone() };
        Some(Guard { key, first_task, trail, place })
    }

    /// A flush in the block may have spent them on a handler that failed, or whose work was undone.
    fn carry_notifications(&self, block: Key, trail: &Trail, failed: &[Seat]) {
        let mut notified = HashMap::<_, HashSet<_>>::new();
        for step in trail.steps.lock().iter() {
            let notifiers = step.notified.iter().map(|name| (step.task_key, name.to_string()));
            notified.entry(step.seat).or_default().extend(notifiers);
        }
        for seat in failed {
            let notifiers = Vec::from_iter(notified.remove(seat).unwrap_or_default());
            self.run.journal.note_restart(block, &self.hosts[*seat], notifiers);
        }
    }

    pub(super) fn leave_guard(&self, Guard { key, first_task, trail, .. }: Guard, seats: &[Seat]) {
        if self.run.operator.has_interrupted() {
            return;
        }
        trail.carried.iter().for_each(|carried| self.deliver_all_carried(carried));
        if self.state().too_many_failed {
            // The play stopped at once, so nothing was undone: only each host's last step counts.
            let (steps, mut seen) = (trail.steps.lock(), HashSet::new());
            let last = steps.iter().rev().filter(|trodden| seen.insert(&trodden.host));
            return self.undo(last.filter(|trodden| trodden.failed).cloned(), None);
        }
        let failed = self.failed_for_good(seats);
        if failed.is_empty() {
            return;
        }
        self.carry_notifications(key, &trail, &failed);
        let (mut steps, shared) = self.take_steps(&trail, &failed);
        let place = first_task.position.to_string();
        let mut announcement = block_restart(&place, &self.host_list(&failed));
        // What ran once for all stands for the hosts that got through, unless it may be undone too.
        let none_got_through = self.those(seats, Standing::is_working).is_empty();
        if !shared.is_empty() && (none_got_through || shared.iter().any(|it| it.in_cleanup)) {
            announcement += &format!(" What it runs once for all runs again: {}.", cited(&shared));
            steps.extend(shared);
        }
        self.undo(steps, Some(announcement));
    }
}

fn cited(steps: &[Trodden]) -> String {
    let cite = |it: &Trodden| format!("'{}' ({})", it.task.title, it.task.position);
    Vec::from_iter(BTreeSet::from_iter(steps.iter().map(cite))).join(", ")
}

fn first_task(block: &Block) -> Option<&Arc<Task>> {
    block.body.iter().chain(&block.rescue).chain(&block.always).find_map(|step| match step {
        Step::Task(task) => Some(task),
        Step::Block(inner) => first_task(inner),
        Step::RoleEnd(_) => None,
    })
}
