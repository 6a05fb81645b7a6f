//! Action plugins: what is known of one, and the process that runs one call of it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::{Value as Json, json};

use super::channel::{self, Channel, Variables};
use super::{Bridge, wire};
use crate::diagnostic::{Diagnostic, Result};
use crate::loader::Loader;
use crate::value::{Map, Position, Value};

pub struct ActionPlugin {
    /// As ansible-core finds it.
    name: String,
    pub path: PathBuf,
    /// The first task that uses it.
    pub(super) position: Position,
    collections: Vec<String>,
    runs_once: OnceLock<bool>,
}

/// A process that runs one call of a plugin. It ends when [`Worker::end`] is called.
pub struct Worker {
    channel: Channel,
    loader: Arc<Loader>,
}

/// What a worker says next.
pub enum Turn {
    /// It wants something done on the node, and waits for [`Worker::reply`].
    Node(Map),
    /// It waits for [`Worker::answer`].
    Question(Value),
    /// The plugin's `result` and the variables that it `registered`, or else `unreachable`.
    Finished(Value),
}

impl ActionPlugin {
    pub(super) fn new(name: &str, path: PathBuf, collections: &[String], at: &Position) -> Self {
        let (name, collections) = (name.to_owned(), collections.to_vec());
        Self { name, path, position: at.clone(), collections, runs_once: OnceLock::new() }
    }

    pub fn title(&self) -> String {
        format!("the action plugin '{}'", self.name)
    }

    fn request(&self, operation: &str) -> Json {
        json!({ "operation": operation, "name": self.name, "collections": self.collections })
    }

    /// Whether it runs on the first host alone, as `add_host` does.
    pub fn runs_once(&self, bridge: &Bridge) -> bool {
        let ask = || bridge.request(&self.title(), &self.request("runs_once"), None);
        // A plugin that cannot be loaded fails when it is run.
        *self.runs_once.get_or_init(|| ask().is_ok_and(|answer| answer.is_truthy()))
    }

    /// Fails if there is no ansible-core, or if importing the plugin does.
    pub fn load(&self, bridge: &Bridge) -> Result<()> {
        bridge.require(&self.title())?;
        let loaded = bridge.request(&self.title(), &self.request("runs_once"), None);
        loaded.map(drop).map_err(|error| self.cannot_load(error))
    }

    fn cannot_load(&self, cause: Diagnostic) -> Diagnostic {
        let message = format!("{} cannot be loaded: {}", self.title(), cause.message);
        Diagnostic { message, ..cause }
    }

    /// `task` and `target` become the plugin's `_task` and `_play_context`.
    pub fn start(&self, bridge: &Bridge, task: Map, target: Map) -> Result<Worker> {
        let channel =
            bridge.fork(&self.title(), &self.request("fork_worker"), |it| self.cannot_load(it))?;
        let mut request = self.request("run_action");
        request["task"] = wire::encode(&task.into());
        request["target"] = wire::encode(&target.into());
        channel.send(&request);
        Ok(Worker { channel, loader: bridge.setup.loader.clone() })
    }
}

impl Worker {
    /// Blocks for as long as the plugin works on its own.
    pub fn next(&self) -> Result<Turn> {
        let message = self.channel.receive();
        let message = message.ok_or_else(|| self.channel.last_words("its process ended"))??;
        if let Some(outcome) = channel::outcome(&message) {
            return outcome.map(|ending| Turn::Finished(wire::decode(&ending)));
        }
        Ok(match message.get("node").map(wire::decode) {
            Some(Value::Map(request)) => Turn::Node(Arc::unwrap_or_clone(request)),
            _ => Turn::Question(message),
        })
    }

    pub fn answer(&self, question: &Value, variables: &dyn Variables) {
        self.channel.send(&channel::answer(question, Some(variables), &self.loader));
    }

    /// The error is why the node is unreachable, which the plugin may be waiting for.
    pub fn reply(&self, result: std::result::Result<Map, &str>) {
        self.channel.send(&match result {
            Ok(result) => json!({ "value": wire::encode(&result.into()) }),
            Err(message) => json!({ "unreachable": message }),
        });
    }

    pub fn warn_of_printed(&self) {
        self.channel.warn_of_printed();
    }

    pub fn end(&self) {
        self.channel.hang_up();
    }
}
