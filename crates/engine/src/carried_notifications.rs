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
    pub(super) fn carried_into(&self, block: Key, hosts: &[HostIndex]) -> CarriedNotifications {
        let mut by_task = HashMap::<_, Vec<_>>::new();
        for &host in hosts {
            for (task, name) in
                self.run.journal.carried_notifications(block, &self.host_names[host])
            {
                match task {
                    Some(task) => by_task.entry(task).or_default().push((host, name)),
                    None => self.notify_again(block, host, name),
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
        (host, for_all): (HostIndex, bool),
        outcome: &Outcome,
    ) {
        let mut by_task = carried.by_task.lock();
        let Some(waiting) = by_task.get_mut(&task) else { return };
        for (_, name) in waiting.extract_if(.., |(owner, _)| for_all || *owner == host) {
            let has_notified = outcome.status == Status::Changed
                && outcome.notifications.iter().any(|it| **it == name);
            if !has_notified {
                self.notify_again(carried.block, host, name);
            }
        }
    }

    pub(super) fn deliver_all_carried(&self, carried: &CarriedNotifications) {
        for (host, name) in carried.by_task.lock().drain().flat_map(|(_, waiting)| waiting) {
            self.notify_again(carried.block, host, name);
        }
    }

    fn notify_again(&self, block: Key, host: HostIndex, name: String) {
        let trigger = Trigger { task: block, run: block.then(&*self.host_names[host]) };
        self.state().handlers.add_notification(host, name.into(), trigger);
    }
}
