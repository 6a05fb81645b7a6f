//! Hosts, groups and their variables.

mod fact_cache;
mod layers;
mod listing;
mod source;
#[cfg(test)]
mod tests;
mod vars_folder;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use parking_lot::RwLock;

pub use fact_cache::FactCache;
pub use listing::Listing;
use vars_folder::VarsFolder;

use crate::bridge::{Entity, Stage};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Result};
use crate::hosts::graph::{self, ALL, Graph};
pub use crate::hosts::pattern::{Mismatch, unmatched};
use crate::hosts::{address, pattern};
use crate::loader::{Layer, Loader};
use crate::template::Templar;
use crate::value::{Map, Position, Text, Value};

type Layers = Arc<[Arc<Layer>]>;

pub struct Inventory {
    context: Context,
    graph: Graph,
    inventory_folders: Vec<Arc<VarsFolder>>,
    playbook_folder: Option<Arc<VarsFolder>>,
    limit: Option<Vec<String>>,
    /// What tasks have added, which a refresh must keep.
    additions: Vec<Addition>,
    /// Replaced by every change.
    cache: Cache,
}

/// What reading the sources needs.
struct Context {
    sources: Vec<String>,
    config: Arc<Config>,
    loader: Arc<Loader>,
    templar: Arc<Templar>,
    extra_vars: Arc<Layer>,
}

enum Addition {
    Host { name: Text, groups: Vec<Text>, variables: Layer },
    Membership { host: Text, group: String, parents: Vec<Text> },
}

#[derive(Default)]
struct Cache {
    /// With the number of vars plugins that there were: a role may bring another.
    layers: RwLock<HashMap<Text, (usize, Layers)>>,
    task_folders: RwLock<HashMap<PathBuf, Arc<VarsFolder>>>,
    groups: OnceLock<Value>,
    within_limit: OnceLock<Result<IndexSet<Text>>>,
}

impl Inventory {
    /// Reads every source (`-i`), with the `group_vars` and `host_vars` beside it.
    pub fn load(
        sources: &[String],
        config: &Arc<Config>,
        loader: &Arc<Loader>,
        templar: &Arc<Templar>,
        extra_vars: &Arc<Layer>,
    ) -> Result<Self> {
        let context = Context {
            sources: sources.to_vec(),
            config: config.clone(),
            loader: loader.clone(),
            templar: templar.clone(),
            extra_vars: extra_vars.clone(),
        };
        let (graph, inventory_folders) = source::read_all(&context)?;
        Ok(Self {
            context,
            graph,
            inventory_folders,
            playbook_folder: None,
            limit: None,
            additions: Vec::new(),
            cache: Cache::default(),
        })
    }

    /// For `meta: refresh_inventory`: reads the sources again, and keeps what tasks have added.
    pub fn refresh(&mut self) -> Result<()> {
        (self.graph, self.inventory_folders) = source::read_all(&self.context)?;
        if let Some(folder) = self.playbook_folder.take() {
            self.set_playbook_folder(folder.path());
        }
        for addition in std::mem::take(&mut self.additions) {
            match &addition {
                Addition::Host { name, groups, variables } => {
                    self.add_host(name, groups, variables)?
                }
                Addition::Membership { host, .. } if self.graph.resolve(host).is_none() => false,
                Addition::Membership { host, group, parents } => {
                    self.add_to_group(host, group, parents)?
                }
            };
        }
        self.cache = Cache::default();
        Ok(())
    }

    /// Uses the `group_vars` and `host_vars` of a playbook's folder, in place of an earlier one's.
    pub fn set_playbook_folder(&mut self, folder: &Path) {
        if self.playbook_folder.as_ref().is_none_or(|current| current.path() != folder) {
            let known = self.inventory_folders.iter().find(|known| known.path() == folder).cloned();
            self.playbook_folder = known.or_else(|| Some(VarsFolder::open(folder, &self.context)));
            self.cache = Cache::default();
        }
    }

    /// Applies `--limit` to every later [`Inventory::select`].
    pub fn set_limit(&mut self, pattern: &str) -> Result<()> {
        self.limit = Some(pattern::split_limit(pattern)?);
        self.cache = Cache::default();
        Ok(())
    }

    /// The hosts that match, in Ansible's order, within the limit. `localhost` exists implicitly.
    pub fn select(&self, pattern: &str) -> Result<Vec<Text>> {
        self.select_list([pattern])
    }

    /// As [`Inventory::select`], for `hosts:` written as a list.
    pub fn select_list<'a>(
        &self,
        patterns: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<Text>> {
        self.select_with(patterns, self.mismatch())
    }

    pub fn mismatch(&self) -> Mismatch {
        match self.context.config.settings.text("HOST_PATTERN_MISMATCH") {
            Some("error") => Mismatch::Error,
            Some("ignore") => Mismatch::Ignore,
            _ => Mismatch::Warn,
        }
    }

    pub fn select_with<'a>(
        &self,
        patterns: impl IntoIterator<Item = &'a str>,
        mismatch: Mismatch,
    ) -> Result<Vec<Text>> {
        let terms: Vec<_> = patterns.into_iter().flat_map(pattern::split).collect();
        let mut hosts = pattern::select(&self.graph, &terms, mismatch)?;
        if let Some(limit) = &self.limit {
            let select = || pattern::select(&self.graph, limit, mismatch);
            let allowed =
                self.cache.within_limit.get_or_init(select).as_ref().map_err(Clone::clone)?;
            hosts.retain(|host| allowed.contains(host));
        }
        Ok(hosts.into_iter().collect())
    }

    /// Every host in the inventory, whatever the limit; not the implicit localhost.
    pub fn host_names(&self) -> Vec<Text> {
        self.graph.listed_hosts().cloned().collect()
    }

    /// A host's variables as shared layers, lowest precedence first, with `inventory_hostname`,
    /// `group_names`, `inventory_dir` and their like. `None` if there is no such host, not even an
    /// implicit one. Called for every task, so it is cached.
    pub fn host_layers(&self, host: &str) -> Result<Option<Layers>> {
        let plugins = self.context.templar.bridge().vars_plugin_count();
        if let Some((_, layers)) = self.cache.layers.read().get(host).filter(|it| it.0 == plugins) {
            return Ok(Some(layers.clone()));
        }
        let Some(name) = self.graph.resolve(host) else { return Ok(None) };
        let layers = self.read_layers(&name)?;
        self.cache.layers.write().insert(host.into(), (plugins, layers.clone()));
        Ok(Some(layers))
    }

    /// Not cached. A host that the inventory lacks, as a delegate may be, is in `all` alone.
    pub fn read_layers(&self, host: &Text) -> Result<Layers> {
        self.layers_with(host, self.playbook_folder.as_slice())
    }

    /// As [`Inventory::read_layers`], with these folders in place of the playbook's.
    pub fn layers_beside(&self, host: &str, folders: &[PathBuf]) -> Result<Layers> {
        let open = |path: &PathBuf| {
            let mut known = self.cache.task_folders.write();
            known
                .entry(path.clone())
                .or_insert_with(|| VarsFolder::open(path, &self.context))
                .clone()
        };
        let name = self.graph.resolve(host).unwrap_or_else(|| host.into());
        self.layers_with(&name, &Vec::from_iter(folders.iter().map(open)))
    }

    fn layers_with(&self, host: &Text, playbook_folders: &[Arc<VarsFolder>]) -> Result<Layers> {
        let stack = layers::Stack {
            graph: &self.graph,
            config: &self.context.config,
            inventory_folders: &self.inventory_folders,
            playbook_folders,
        };
        Ok(stack.layers(host)?.into())
    }

    /// The `groups` variable. Cached.
    pub fn groups(&self) -> Value {
        let members = |(group, name)| (name, Value::from_iter(self.graph.members(group)));
        let build = || self.graph.groups.keys().enumerate().map(members).collect::<Map>().into();
        self.cache.groups.get_or_init(build).clone()
    }

    /// Where a source first names the group.
    pub fn group_position(&self, group: &str) -> Option<&Position> {
        self.graph.groups.get(group)?.position.as_ref()
    }

    fn folders(&self) -> impl Iterator<Item = &Arc<VarsFolder>> {
        self.inventory_folders.iter().chain(&self.playbook_folder)
    }

    /// Each file and folder in a `group_vars`, with the name of the group that it is for.
    pub fn group_vars_entries(&self) -> Vec<(String, PathBuf)> {
        self.folders().flat_map(|folder| folder.group_entries()).collect()
    }

    /// What `group_vars` has for a group, even one that only a task will make.
    pub fn group_vars(&self, group: &Text) -> Result<Vec<Arc<Layer>>> {
        let folders = Vec::from_iter(self.folders().cloned());
        layers::beside(
            &folders,
            Stage::Task,
            &[Entity { name: group, groups: None, variables: None }],
        )
    }

    /// Has a pattern that names this group, which does not exist, say this and nothing else.
    pub fn explain_absence(&mut self, group: &str, explanation: Diagnostic) {
        self.graph.absences.insert(group.to_owned(), explanation);
    }

    /// For `add_host`: creates or updates the host, whose name may end in `:port`. Returns whether
    /// anything changed.
    pub fn add_host(&mut self, name: &Text, groups: &[Text], variables: &Layer) -> Result<bool> {
        let addition = Addition::Host {
            name: name.clone(),
            groups: groups.to_vec(),
            variables: variables.clone(),
        };
        let mut variables = variables.clone();
        let name = match address::parse(name) {
            Some((host, Some(port))) => {
                variables.set("ansible_ssh_port", port.into(), None);
                name.derived(host)
            }
            _ => name.clone(),
        };
        let mut changed = self.graph.add_host(&name, || graph::host_defaults(None, None))?;
        if changed {
            self.graph.join(&name, ALL);
        }
        let before = self.graph.hosts[&name].variables.to_map();
        self.graph.set_host_variables(&name, &variables);
        changed |= before != self.graph.hosts[&name].variables.to_map();
        for group in groups {
            let group = self.graph.add_group(group);
            changed |= self.graph.join(&name, group);
        }
        Ok(self.record(addition, name, changed))
    }

    /// For `group_by`. Returns whether anything changed.
    pub fn add_to_group(&mut self, host: &Text, group: &str, parents: &[Text]) -> Result<bool> {
        let unknown = || Diagnostic::new(format!("{host} cannot be matched in inventory"));
        let name = self.graph.resolve(host).ok_or_else(unknown)?;
        if group.is_empty() {
            return Err(Diagnostic::new("a group's name cannot be empty"));
        }
        let id = self.graph.add_group(&group.into());
        let mut changed = false;
        for parent in parents {
            let parent = self.graph.add_group(parent);
            changed |= self.graph.add_child(parent, id)?;
        }
        let is_member = id == ALL || self.graph.groups_of(&name).contains(&id);
        changed |= !is_member && self.graph.join(&name, id);
        let addition = Addition::Membership {
            host: name.clone(),
            group: group.into(),
            parents: parents.to_vec(),
        };
        Ok(self.record(addition, name, changed))
    }

    fn record(&mut self, addition: Addition, host: Text, changed: bool) -> bool {
        self.additions.push(addition);
        if changed {
            self.graph.settle(&[host]);
            self.cache = Cache::default();
        }
        changed
    }
}
