//! Sparing a loop of file tasks its round trips, while there is nothing to change.
//!
//! Later items are sent early, in check mode. An answer of "no change" stands if no item before it
//! has changed anything either. Every other item runs for real, in its turn, so nothing is ever
//! done early or out of order.

use std::sync::Arc;

use tokio::sync::watch;

use super::connection;
use super::iteration::Iteration;
use crate::playbook::{Implementation, Kind, Loop, Setting};
use crate::transport::Endpoint;

/// How many items of one host are on their way at once.
const WIDEST_WINDOW: usize = 16;
/// Likewise of all hosts. Each takes memory, and this many keep the controller busy.
const ITEMS_IN_ALL: usize = 2048;

pub fn window(hosts_at_once: usize) -> usize {
    (ITEMS_IN_ALL / hosts_at_once.max(1)).clamp(1, WIDEST_WINDOW)
}

#[derive(Default)]
pub struct Queue(Arc<watch::Sender<Front>>);

#[derive(Default)]
struct Front {
    index: usize,
    /// An item before it may have changed the node.
    disturbed: bool,
}

pub struct Ticket {
    front: Arc<watch::Sender<Front>>,
    index: usize,
}

impl Queue {
    pub fn ticket(&self, index: usize) -> Ticket {
        Ticket { front: self.0.clone(), index }
    }

    pub fn advance(&self, changed_nothing: bool) {
        self.0.send_modify(|front| {
            front.index += 1;
            front.disturbed |= !changed_nothing;
        });
    }
}

impl Ticket {
    pub fn may_ask_early(&self) -> bool {
        let front = self.front.borrow();
        front.index < self.index && !front.disturbed
    }

    /// Waits for the item's turn. True if an early answer still stands.
    pub async fn wait(&self) -> bool {
        let mut front = self.front.subscribe();
        front.wait_for(|front| front.index >= self.index).await.is_ok_and(|front| !front.disturbed)
    }
}

impl Iteration<'_> {
    /// Whether no item can depend on another but through the node, and no variable keeps a result.
    pub(super) fn may_look_ahead(&self, looping: &Loop) -> bool {
        let (task, keywords) = (self.task(), &self.task().context.keywords);
        let Kind::Run(resolved) = &task.kind else { return false };
        let is_native =
            matches!(resolved.implementation, Implementation::Action(_) | Implementation::Module);
        let conditions = [&task.until, &task.changed_when, &task.failed_when, &looping.break_when];
        is_native
            && resolved.traits.exact_check_mode
            && !task.register.keeps_results()
            && conditions.iter().all(|conditions| conditions.is_empty())
            && [&task.retries, &task.time_limit, &looping.pause].iter().all(|it| it.is_none())
            && [Setting::DelegateTo, Setting::Timeout].iter().all(|it| keywords.written(*it).is_none())
            && self.variables().config.task_timeout == 0
            // On this machine, an item's lookups and sources may be what an earlier one writes.
            && connection::target(self).is_ok_and(|it| !matches!(it.endpoint, Endpoint::Local { .. }))
    }
}
