//! Filters, tests and lookups in Python. Each call gets a forked process to itself, so that hosts
//! wait side by side.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value as Json, json};

use super::channel::{self, Channel, Variables};
use super::{Bridge, Kind, wire};
use crate::config::Dialect;
use crate::diagnostic::Result;
use crate::sys::waiting::while_others_go_on;
use crate::value::{Map, Value};

/// A call waits this long for a process before another is forked, so quick plugins need few.
const PATIENCE: Duration = Duration::from_millis(10);

/// Once there are as many as are allowed. There is still an end to it, because those that are busy
/// may be waiting for this call: a lookup can read a variable that has another.
const PATIENCE_AT_THE_LIMIT: Duration = Duration::from_secs(5);

/// Most filters and tests answer sooner, and then the hosts keep their thread and their order.
const QUICK_ANSWER: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct Forks {
    idle: Mutex<Vec<Fork>>,
    one_is_idle: Condvar,
    /// Held by the call that is next to get a process.
    queue: Mutex<()>,
    /// Each process, and each call that is forking one, has a clone.
    count: Arc<()>,
}

struct Fork {
    channel: Channel,
    /// How many of the site's folders there were when it was forked.
    folders_known: usize,
    _counted: Arc<()>,
}

impl Drop for Fork {
    fn drop(&mut self) {
        self.channel.hang_up();
    }
}

/// A process that serves nobody else until this is dropped.
pub struct PluginProcess {
    bridge: Arc<Bridge>,
    /// Taken when it is dropped.
    fork: Option<Fork>,
    has_ended: Cell<bool>,
}

impl Drop for PluginProcess {
    fn drop(&mut self) {
        if !self.has_ended() {
            self.bridge.forks.idle.lock().extend(self.fork.take());
            self.bridge.forks.one_is_idle.notify_one();
        }
    }
}

impl PluginProcess {
    pub fn has_ended(&self) -> bool {
        self.has_ended.get()
    }

    /// Calls a plugin; `None` if ansible-core knows none of that name. The first argument of a
    /// filter or test is its subject.
    pub fn call(
        &self,
        kind: Kind,
        name: &str,
        arguments: Vec<Value>,
        options: Map,
        variables: &dyn Variables,
    ) -> Result<Option<Value>> {
        let request = json!({
            "operation": if kind == Kind::Lookup { "call_lookup" } else { "call_function" },
            "kind": kind.word(),
            "name": name,
            "stops_at_undefined": self.bridge.dialect != Dialect::V218,
            "arguments": wire::encode(&arguments.into()),
            "options": wire::encode(&options.into()),
        });
        let patience = if kind == Kind::Lookup { Duration::ZERO } else { QUICK_ANSWER };
        Ok(self.request(&request, Some(variables), patience)?.get("result").cloned())
    }

    /// Applies `operation` to a Python object that a filter gave here; `functions.py` lists them.
    pub fn use_object(
        &self,
        operation: &str,
        arguments: Vec<Value>,
        options: Map,
    ) -> Result<Value> {
        let request = json!({
            "operation": "use_object",
            "use": operation,
            "arguments": wire::encode(&arguments.into()),
            "options": wire::encode(&options.into()),
        });
        Ok(self.request(&request, None, QUICK_ANSWER)?.get("result").cloned().into())
    }

    /// The other hosts go on once Python has been silent for longer than `patience`.
    fn request(
        &self,
        request: &Json,
        variables: Option<&dyn Variables>,
        patience: Duration,
    ) -> Result<Value> {
        let channel = &self.fork.as_ref().expect("it is not dropped yet").channel;
        channel.send(request);
        loop {
            let received = match channel.speaks_within(patience) {
                true => channel.receive(),
                false => while_others_go_on(|| channel.receive()),
            };
            let Some(message) = received else {
                self.has_ended.set(true);
                return Err(channel.last_words("its process ended"));
            };
            channel.warn_of_printed();
            let message = message?;
            if let Some(outcome) = channel::outcome(&message) {
                return Ok(wire::decode(&outcome?));
            }
            channel.send(&channel::answer(&message, variables, &self.bridge.setup.loader));
        }
    }
}

impl Bridge {
    /// An idle process, or else a new one that has this plugin loaded.
    pub fn plugin_process(self: &Arc<Self>, kind: Kind, name: &str) -> Result<PluginProcess> {
        let folders_known = self.site.read().folders.len();
        let is_contended = self.forks.idle.lock().is_empty() && self.forks.len() > 0;
        let find = || {
            self.forks.idle_or_place(folders_known, self.most_workers).or_else(|_counted| {
                let request =
                    json!({ "operation": "fork_for_plugin", "kind": kind.word(), "name": name });
                let channel =
                    self.fork(&format!("the {} '{name}'", kind.word()), &request, |it| it)?;
                Result::Ok(Fork { channel, folders_known, _counted })
            })
        };
        let fork = if is_contended { while_others_go_on(find) } else { find() }?;
        Ok(PluginProcess { bridge: self.clone(), fork: Some(fork), has_ended: false.into() })
    }
}

impl Forks {
    fn len(&self) -> usize {
        Arc::strong_count(&self.count) - 1
    }

    /// The error is the place in the count for a new one.
    fn idle_or_place(
        &self,
        folders_known: usize,
        most: usize,
    ) -> std::result::Result<Fork, Arc<()>> {
        let (_turn, mut idle) = (self.queue.lock(), self.idle.lock());
        let patience = match self.len() {
            0 => Duration::ZERO,
            some if some < most => PATIENCE,
            _ => PATIENCE_AT_THE_LIMIT,
        };
        self.one_is_idle.wait_while_for(&mut idle, |idle| idle.is_empty(), patience);
        idle.retain(|fork| fork.folders_known == folders_known);
        idle.pop().ok_or_else(|| self.count.clone())
    }
}
