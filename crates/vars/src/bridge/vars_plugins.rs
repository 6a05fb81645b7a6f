//! Vars plugins, which give variables to groups and hosts as `group_vars` does.

use std::path::Path;
use std::sync::atomic::Ordering;

use serde_json::{Value as Json, json};

use super::{Bridge, channel, wire};
use crate::diagnostic::{Diagnostic, Result};
use crate::loader::Layer;
use crate::value::{Position, Text, Value};

/// When a plugin runs: see Ansible's `run_vars_plugins`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage {
    /// Its variables count as those of the inventory's source.
    Inventory,
    Task,
}

/// A group or a host.
pub struct Entity<'a> {
    pub name: &'a Text,
    /// A host's groups; `None` for a group.
    pub groups: Option<Vec<&'a Text>>,
    /// What the inventory's sources give it.
    pub variables: Option<&'a Layer>,
}

pub enum Contribution {
    /// The place of `host_group_vars` among the plugins.
    Files,
    Plugin(Layer),
}

impl Bridge {
    /// How many vars plugins might run. It grows as playbooks and roles are read.
    pub fn vars_plugin_count(&self) -> usize {
        self.vars_plugin_count.load(Ordering::Relaxed)
    }

    /// Fails, naming a plugin, if there is one that cannot be run.
    pub fn require_for_vars_plugins(&self) -> Result<()> {
        let first = self.site.read().vars_plugins().next().cloned();
        first.map_or(Ok(()), |name| self.require(&format!("the vars plugin {name}")))
    }

    /// Ansible passes over a plugin that is enabled but not installed.
    pub fn missing_vars_plugin(&self) -> Option<Diagnostic> {
        let is_missing = |name: &&String| {
            let request = json!({ "operation": "plugin_file", "kind": "vars", "name": name });
            self.request("", &request, None).is_ok_and(|file| file.is_null())
        };
        let find = || {
            let enabled = self.site.read().enabled_vars_plugins.clone();
            let name = enabled.iter().find(is_missing)?;
            let error =
                Diagnostic::new(format!("the vars plugin {name} is enabled, but not installed"));
            Some(error.hint("install its collection"))
        };
        self.missing_vars_plugin.get_or_init(find).clone()
    }

    /// What the plugins have for these entities beside an inventory or a playbook, weakest first.
    pub fn run_vars_plugins(
        &self,
        folder: &Path,
        stage: Stage,
        entities: &[Entity],
    ) -> Result<Vec<Contribution>> {
        let describe = |entity: &Entity| {
            let variables = entity.variables.map(Layer::to_map).unwrap_or_default();
            let groups =
                entity.groups.as_ref().map(|it| Vec::from_iter(it.iter().map(|it| &***it)));
            json!({ "name": &**entity.name, "groups": groups, "variables": wire::encode(&variables.into()) })
        };
        let request = json!({
            "operation": "run_vars_plugins",
            "count": self.vars_plugin_count(),
            "folder": folder.to_string_lossy(),
            "stage": if stage == Stage::Inventory { "inventory" } else { "task" },
            "entities": entities.iter().map(describe).collect::<Json>(),
        });
        let given = self.with_process("a vars plugin", |process| process.request(&request, None));
        let given = given.map_err(|cause| failed("a vars plugin", cause))?;
        given.one_or_many().iter().map(contribution).collect()
    }
}

fn contribution(given: &Value) -> Result<Contribution> {
    let Some(file) = given.get("file") else { return Ok(Contribution::Files) };
    let position = Position::of_file(file.to_string());
    if let Some(Err(cause)) = channel::outcome(given) {
        return Err(failed(&format!("the vars plugin {file}"), cause));
    }
    match given.get("variables").map(|it| wire::decode_from(it, Some(&position))) {
        Some(Value::Map(map)) => Ok(Contribution::Plugin(Layer::from_map(&map, Some(&position)))),
        _ => Err(Diagnostic::new(format!("the vars plugin {file} gave no mapping of variables"))),
    }
}

fn failed(plugin: &str, cause: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("{plugin} failed: {}", cause.message), ..cause }
}
