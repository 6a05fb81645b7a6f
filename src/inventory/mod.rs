//! Hosts, groups and their variables.

use std::path::Path;
use std::sync::Arc;

use crate::config::Config;
use crate::diagnostic::Result;
use crate::loader::Loader;
use crate::template::Templar;
use crate::value::{Text, Value};
use crate::vars::Layer;

/// Cheap to share: the engine keeps one behind an `Arc` and clones it to add a host or a group.
#[derive(Clone)]
pub struct Inventory {}

impl Inventory {
    /// Reads every source (`-i`), with the `group_vars` and `host_vars` beside it.
    pub fn load(
        _sources: &[String],
        _config: &Arc<Config>,
        _loader: &Arc<Loader>,
        _templar: &Arc<Templar>,
    ) -> Result<Self> {
        todo!()
    }

    /// Uses the `group_vars` and `host_vars` of a playbook's folder, in place of an earlier one's.
    pub fn set_playbook_folder(&mut self, _folder: &Path) -> Result<()> {
        todo!()
    }

    /// Applies `--limit` to every later [`Inventory::select`].
    pub fn set_limit(&mut self, _pattern: &str) -> Result<()> {
        todo!()
    }

    /// The hosts that match, in Ansible's order, within the limit. `localhost` exists implicitly.
    pub fn select(&self, _pattern: &str) -> Result<Vec<Text>> {
        todo!()
    }

    /// Every host in the inventory, whatever the limit; not the implicit localhost.
    pub fn host_names(&self) -> Vec<Text> {
        todo!()
    }

    /// A host's variables as shared layers, lowest precedence first, with `inventory_hostname`,
    /// `group_names`, `inventory_dir` and their like. `None` if there is no such host, not even an
    /// implicit one. Called for every task, so it is cached.
    pub fn host_layers(&self, _host: &str) -> Result<Option<Arc<[Arc<Layer>]>>> {
        todo!()
    }

    /// The `groups` variable. Cached.
    pub fn groups(&self) -> Value {
        todo!()
    }

    /// For `add_host`: creates or updates the host. Returns whether anything changed.
    pub fn add_host(&mut self, _name: &Text, _groups: &[Text], _variables: &Layer) -> Result<bool> {
        todo!()
    }

    /// For `group_by`. Returns whether anything changed.
    pub fn add_to_group(&mut self, _host: &Text, _group: &str, _parents: &[Text]) -> Result<bool> {
        todo!()
    }
}
