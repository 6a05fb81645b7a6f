//! Which steps a resume is to run again: those that failed, and those that a `rescue`, an `always`
//! or a forced handler may have undone or spent.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::batch::{Batch, Failure, Seat};
use super::steps::Place;
use super::turn::{Finished, Turn};
use crate::event::Status;
use crate::identity::Key;
use crate::playbook::{Block, Step, Task};
use crate::value::Text;

/// The recorded steps of a block, or of forced handlers.
#[derive(Default)]
pub struct Trail {
    /// In a block, a failure stands until the block ends: a resume must go on with the section
    /// that the failure led to.
    is_block: bool,
    steps: Mutex<Vec<Trodden>>,
}

#[derive(Clone)]
struct Trodden {
    step: Key,
    /// `None` if it ran once for all.
    host: Option<Text>,
    failed: bool,
    unknown: bool,
}

impl Turn<'_> {
    pub(super) fn leave_trace(&self, finished: &Finished) {
        if finished.cut_short || !self.step.is_on_record() {
            return;
        }
        let (execution, status) = (self.execution, finished.status());
        let trodden = Trodden {
            step: self.step.key,
            host: execution.owner().cloned(),
            failed: status == Status::Failed { ignored: false },
            unknown: finished.outcome_unknown,
        };
        let trail = execution.place.trail.as_ref();
        let is_lost = trodden.unknown && status == Status::Unreachable { ignored: false };
        if is_lost || (trodden.failed && !trail.is_some_and(|trail| trail.is_block)) {
            execution.batch.undo([trodden]);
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
    fn undo(&self, steps: impl IntoIterator<Item = Trodden>) {
        let (unknown, known): (Vec<_>, Vec<_>) = steps.into_iter().partition(|it| it.unknown);
        unknown.iter().for_each(|trodden| self.run.journal.doubt(trodden.step));
        self.run.journal.void(known.iter().map(|trodden| trodden.step).collect());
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

    /// Undoes what these hosts did on the trail, and what was done once for all.
    pub(super) fn undo_trail(&self, trail: &Trail, seats: &[Seat]) {
        if !seats.is_empty() {
            let hosts: HashSet<_> = self.names(seats).into_iter().collect();
            let is_theirs = |it: &Trodden| it.host.as_ref().is_none_or(|host| hosts.contains(host));
            self.undo(std::mem::take(&mut *trail.steps.lock()).into_iter().filter(is_theirs));
        }
    }

    pub(super) fn guard(&self, block: &Block, seats: &[Seat], place: &Place) -> Option<Guard> {
        let is_plain = block.rescue.is_empty() && block.always.is_empty();
        if is_plain || place.trail.as_ref().is_some_and(|trail| trail.is_block) {
            return None;
        }
        let first_task = first_task(block)?.clone();
        let key = place.path.then(first_task.identity);
        for &seat in seats {
            // Tasks that have had their effect report no change the second time.
            let carried = self.run.journal.carried_notifications(key, &self.hosts[seat]);
            self.state().standings[seat].notifications.extend(carried.into_iter().map(Text::from));
        }
        let trail = Arc::new(Trail { is_block: true, ..Trail::default() });
        let place = Place { trail: Some(trail.clone()), ..place.clone() };
        Some(Guard { key, first_task, trail, place })
    }

    pub(super) fn leave_guard(&self, Guard { key, first_task, trail, .. }: Guard, seats: &[Seat]) {
        if self.run.operator.has_interrupted() {
            return;
        }
        if self.state().too_many_failed {
            // The play stopped at once, so nothing was undone: only each host's last step counts.
            let (steps, mut seen) = (trail.steps.lock(), HashSet::new());
            let last = steps.iter().rev().filter(|trodden| seen.insert(&trodden.host));
            return self.undo(last.filter(|trodden| trodden.failed).cloned());
        }
        let failed = self.failed_for_good(seats);
        for &seat in &failed {
            let due =
                self.state().standings[seat].notifications.iter().map(Text::to_string).collect();
            self.run.journal.note_restart(
                key,
                &self.hosts[seat],
                first_task.position.to_string(),
                due,
            );
        }
        self.undo_trail(&trail, &failed);
    }
}

fn first_task(block: &Block) -> Option<&Arc<Task>> {
    block.body.iter().chain(&block.rescue).chain(&block.always).find_map(|step| match step {
        Step::Task(task) => Some(task),
        Step::Block(inner) => first_task(inner),
        Step::RoleEnd(_) => None,
    })
}
