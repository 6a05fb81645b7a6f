//! Hosts that come back in a resume to a task that others have finished.

use std::collections::HashSet;

use tokio::sync::watch;

use super::batch::{Batch, Seat, Standing, Strategy};
use super::execution::{Execution, Outcome};
use super::steps::Place;
use crate::event::TaskInfo;
use crate::playbook::Task;

/// The hosts that ran the task before are compared first. If one would now act otherwise, as when it
/// is no longer the first of the play, the run stops before another repeats what it did.
pub struct Returning {
    ran_before: HashSet<Seat>,
    /// Closed once none of them holds up the others.
    comparing: watch::Sender<()>,
}

/// Dropped when its host has finished the task, or turns to its node: a job that is under way may
/// be waiting for those that are still to start.
pub type Precedence = watch::Receiver<()>;

impl Returning {
    pub fn precedence_of(&self, seat: Seat) -> Option<Precedence> {
        self.ran_before.contains(&seat).then(|| self.comparing.subscribe())
    }

    pub async fn give_way(&self, execution: &Execution) {
        if !self.ran_before.contains(&execution.seat) {
            self.comparing.closed().await;
        }
    }
}

impl Batch {
    /// `None` unless the task ran before, and is new to some of `seats`.
    pub(super) async fn returning_hosts(
        &self,
        task: &Task,
        seats: &[Seat],
        place: &Place,
    ) -> Option<Returning> {
        let (journal, task) = (&self.run.journal, place.path.then(task.identity));
        let name = |&seat: &Seat| self.hosts[seat].as_str();
        let has_begun = journal.has_begun(task, seats.iter().map(name))?;
        if !has_begun.contains(&false) {
            return None;
        }
        if self.rules.strategy == Strategy::Linear {
            let mut absent =
                HashSet::<_>::from_iter(self.those(&self.seats(), Standing::is_working));
            seats.iter().for_each(|seat| _ = absent.remove(seat));
            // A refusal stops the run, so that no host starts the task.
            let _ = self.run.confirm(journal.unreached_of(task, absent.iter().map(name))).await;
        }
        let ran_before = seats.iter().zip(has_begun).filter(|(_, has_begun)| *has_begun);
        let ran_before = ran_before.map(|(seat, _)| *seat).collect();
        Some(Returning { ran_before, comparing: watch::Sender::default() })
    }

    /// Only once a task has ended, so that the items of its loop do not count against each other.
    pub(super) fn note_late_change(&self, info: &TaskInfo, seat: Seat, outcome: &Outcome) {
        let Some(sitting) = outcome.changed_in else { return };
        let latest = &mut self.run.late_changes.lock().latest;
        if latest.as_ref().is_none_or(|(known, _)| *known < sitting) {
            *latest = Some((sitting, format!("'{}' on {}", info.title, self.hosts[seat])));
        }
    }
}
