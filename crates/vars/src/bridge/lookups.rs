//! Lookups in Python. Each call gets a forked process to itself, so that hosts wait side by side.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value as Json, json};

use super::channel::{self, Channel, Variables};
use super::{Bridge, wire};
use crate::diagnostic::Result;
use crate::sys::waiting::while_others_go_on;
use crate::value::Value;

/// A call waits this long for a process before another is forked, so quick lookups need few.
const PATIENCE: Duration = Duration::from_millis(10);

/// Once there are as many as are allowed. There is still an end to it, because those that are busy
/// may be waiting for this call: a lookup can read a variable that has another.
const PATIENCE_AT_THE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct LookupWorkers {
    idle: Mutex<Vec<LookupWorker>>,
    one_is_idle: Condvar,
    /// Held by the call that is next to get a process.
    queue: Mutex<()>,
    /// Each process, and each call that is forking one, has a clone.
    count: Arc<()>,
}

struct LookupWorker {
    channel: Channel,
    /// How many of the site's folders there were when it was forked.
    folders_known: usize,
    _counted: Arc<()>,
}

impl Drop for LookupWorker {
    fn drop(&mut self) {
        self.channel.hang_up();
    }
}

impl Bridge {
    pub(super) fn call_lookup(
        &self,
        needer: &str,
        request: &Json,
        variables: &dyn Variables,
    ) -> Result<Value> {
        while_others_go_on(|| {
            let worker = self.lookup_worker(needer, &request["name"])?;
            let channel = &worker.channel;
            channel.send(request);
            let outcome = loop {
                let message =
                    channel.receive().ok_or_else(|| channel.last_words("its process ended"))?;
                channel.warn_of_printed();
                let message = message?;
                if let Some(outcome) = channel::outcome(&message) {
                    break outcome;
                }
                channel.send(&channel::answer(&message, Some(variables), &self.setup.loader));
            };
            self.lookup_workers.idle.lock().push(worker);
            self.lookup_workers.one_is_idle.notify_one();
            Ok(wire::decode(&outcome?))
        })
    }

    fn lookup_worker(&self, needer: &str, name: &Json) -> Result<LookupWorker> {
        let LookupWorkers { idle, one_is_idle, queue, count } = &self.lookup_workers;
        let folders_known = self.site.read().folders.len();
        let _counted = {
            let (_turn, mut idle) = (queue.lock(), idle.lock());
            let patience = match Arc::strong_count(count) - 1 {
                0 => Duration::ZERO,
                some if some < self.most_workers => PATIENCE,
                _ => PATIENCE_AT_THE_LIMIT,
            };
            one_is_idle.wait_while_for(&mut idle, |idle| idle.is_empty(), patience);
            idle.retain(|worker| worker.folders_known == folders_known);
            if let Some(worker) = idle.pop() {
                return Ok(worker);
            }
            count.clone()
        };
        let request = json!({ "operation": "fork_for_lookup", "name": name });
        Ok(LookupWorker {
            channel: self.fork(needer, &request, |error| error)?,
            folders_known,
            _counted,
        })
    }
}
