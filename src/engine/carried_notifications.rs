//! The notifications of a block that starts again.
//!
//! A task that has had its effect may be skipped the second time, or report no change. Its handlers
//! are still due from the same point on; if the block no longer comes to it, from the block's end.

use std::collections::HashMap;

use parking_lot::Mutex;

use super::batch::{Batch, HostIndex};
use super::execution::Outcome;
use crate::event::Status;
use crate::journal::Trigger;
use crate::journal::identity::Key;

pub struct CarriedNotifications {
    block: Key,
    by_task: Mutex<HashMap<Key, Vec<(HostIndex, String)>>>,
}

impl Batch {
    pub(super) fn carried_into(
        &self,
        block: Key,
        host_indices: &[HostIndex],
    ) -> CarriedNotifications {
        let mut by_task = HashMap::<_, Vec<_>>::new();
        for &host_index in host_indices {
            for (task, name) in
                self.run.journal.carried_notifications(block, &self.hosts[host_index])
            {
                match task {
                    Some(task) => by_task.entry(task).or_default().push((host_index, name)),
                    None => self.notify_again(block, host_index, name),
                }
            }
        }
        CarriedNotifications { block, by_task: Mutex::new(by_task) }
    }

    /// For a task that has ended on a host; with `for_all`, on behalf of the others too.
    pub(super) fn deliver_carried(
        &self,
        carried: &CarriedNotifications,
        task: Key,
        (host_index, for_all): (HostIndex, bool),
        outcome: &Outcome,
    ) {
        let mut by_task = carried.by_task.lock();
        let Some(waiting) = by_task.get_mut(&task) else { return };
        for (_, name) in waiting.extract_if(.., |(owner, _)| for_all || *owner == host_index) {
            let has_notified = outcome.status == Status::Changed
                && outcome.notifications.iter().any(|it| **it == name);
            if !has_notified {
                self.notify_again(carried.block, host_index, name);
            }
        }
    }

    pub(super) fn deliver_all_carried(&self, carried: &CarriedNotifications) {
        for (host_index, name) in carried.by_task.lock().drain().flat_map(|(_, waiting)| waiting) {
            self.notify_again(carried.block, host_index, name);
        }
    }

    fn notify_again(&self, block: Key, host_index: HostIndex, name: String) {
        let trigger = Trigger { task: block, run: block.then(&*self.hosts[host_index]) };
        self.state().host_states[host_index]
            .notifications
            .entry(name.into())
            .or_default()
            .push(trigger);
    }
}
