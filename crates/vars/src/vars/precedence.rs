//! All the variables of a run, and the order in which they beat each other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::changes::Changes;
use super::files::LayerFiles;
use super::included::{self, RecentIncludes};
use super::magic::{self, Invocation};
use super::runtime::{GATHERED, RuntimeVariables};
use super::{Layer, Layers, Stack};
use crate::config::{Config, VarsRoot};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::inventory::{FactCache, Inventory};
use crate::loader::Loader;
use crate::template::{ReplayLog, Scope, Templar};
use crate::value::{Map, Position, Text, Value, trusted_path};

/// What a play gives to all its tasks.
#[derive(Clone, Default)]
pub struct PlayLayers {
    /// The defaults of the roles whose variables are public.
    pub role_defaults: Layers,
    pub vars: Layers,
    pub vars_files: Vec<VarsFile>,
    pub role_vars: Layers,
    pub magic: Layers,
    /// More magic variables, which are worked out only if they are used.
    pub on_demand: Option<Arc<dyn Scope>>,
}

/// An entry of `vars_files`. Its name may depend on the host, so it is found anew for each task.
#[derive(Clone)]
pub struct VarsFile {
    /// The first that exists is used.
    pub alternatives: Vec<Value>,
    pub position: Position,
}

/// What a task has from its role, its blocks and includes, and itself.
#[derive(Clone, Default)]
pub struct TaskLayers {
    pub role_defaults: Layers,
    pub role_vars: Layers,
    pub vars: Layers,
    pub role_params: Layers,
    pub include_params: Layers,
    pub magic: Layers,
    /// Those of its roles, innermost first, and that of its file. For `playbook_vars_root`.
    pub folders: Arc<[PathBuf]>,
}

pub struct Variables {
    pub config: Arc<Config>,
    pub loader: Arc<Loader>,
    pub templar: Arc<Templar>,
    inventory: RwLock<Inventory>,
    extra: Arc<Layer>,
    magic: RwLock<Arc<Layer>>,
    runtime: RwLock<HashMap<Text, RuntimeVariables>>,
    fact_cache: Option<FactCache>,
    cache_replay_log: OnceLock<Arc<dyn ReplayLog>>,
    files: LayerFiles,
    recent_includes: RecentIncludes,
    changes: Mutex<Changes>,
}

impl Variables {
    pub fn new(
        config: Arc<Config>,
        loader: Arc<Loader>,
        templar: Arc<Templar>,
        inventory: Inventory,
        extra: Arc<Layer>,
        invocation: &Invocation,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            magic: RwLock::new(Arc::new(magic::run_layer(invocation, &config, templar.dialect()))),
            fact_cache: FactCache::open(&config)?,
            inventory: RwLock::new(inventory),
            runtime: RwLock::default(),
            cache_replay_log: OnceLock::new(),
            files: LayerFiles::default(),
            recent_includes: RecentIncludes::default(),
            changes: Mutex::new(Changes::new()),
            config,
            loader,
            templar,
            extra,
        }))
    }

    pub fn inventory(&self) -> RwLockReadGuard<'_, Inventory> {
        self.inventory.read()
    }

    pub fn inventory_mut(&self) -> RwLockWriteGuard<'_, Inventory> {
        let inventory = self.inventory.write();
        self.changes.lock().note_general();
        inventory
    }

    pub(super) fn changes(&self) -> MutexGuard<'_, Changes> {
        let mut changes = self.changes.lock();
        changes.note_vars_plugins(self.templar.bridge().vars_plugin_count());
        changes
    }

    pub fn extra(&self) -> &Arc<Layer> {
        &self.extra
    }

    pub fn is_extra(&self, name: &str) -> bool {
        self.extra.get(name).is_some()
    }

    pub fn layer_file(&self, path: &Path) -> Result<Arc<Layer>> {
        self.files.load(&self.loader, path)
    }

    pub fn layer_files(&self, paths: &[PathBuf]) -> Result<Arc<Layer>> {
        self.files.load_all(&self.loader, paths, self.config.merge_mappings)
    }

    /// Sets `playbook_dir`, and takes `group_vars` and `host_vars` from there.
    pub fn enter_playbook_folder(&self, folder: &Path) {
        let value = trusted_path(folder);
        let mut magic = self.magic.write();
        if magic.get("playbook_dir").is_some_and(|known| known.value == value) {
            return;
        }
        Arc::make_mut(&mut magic).set(Text::trusted("playbook_dir"), value, None);
        drop(magic);
        self.inventory_mut().set_playbook_folder(folder);
    }

    /// The variables of a task on a host. A host that the inventory lacks, as a delegate may be, has
    /// those of the group `all`.
    pub fn stack(
        self: &Arc<Self>,
        play: &PlayLayers,
        task: &TaskLayers,
        host: Option<&str>,
    ) -> Result<Stack> {
        let mut stack = Stack::new(self);
        stack.push(play.role_defaults.iter().chain(&task.role_defaults));
        let runtime = host.map(|host| self.runtime_layers(host));
        if let (Some(host), Some((facts, _))) = (host, &runtime) {
            let inventory = self.inventory();
            let layers = match (self.config.vars_root, &*task.folders) {
                (VarsRoot::Top, _) | (_, []) => match inventory.host_layers(host)? {
                    Some(layers) => layers,
                    None => inventory.read_layers(&host.into())?,
                },
                (VarsRoot::Bottom, folders) => inventory.layers_beside(host, &folders[..1])?,
                (VarsRoot::All, folders) => inventory.layers_beside(host, folders)?,
            };
            stack.push(layers.iter());
            stack.push([facts]);
        }
        stack.push(&play.vars);
        for entry in &play.vars_files {
            let mut known = stack.clone();
            self.push_highest(&mut known, play, &TaskLayers::default());
            stack.push(&self.vars_file(entry, known, host.is_some())?);
        }
        stack.push(play.role_vars.iter().chain(&task.role_vars).chain(&task.vars));
        stack.push(runtime.iter().flat_map(|(_, by_tasks)| by_tasks));
        self.push_highest(&mut stack, play, task);
        Ok(stack)
    }

    /// The inventory's host whose `ansible_host` is `address`, unless a host has that very name.
    pub fn host_at(&self, address: &str) -> Result<Option<Text>> {
        let inventory = self.inventory();
        if inventory.host_layers(address)?.is_some() {
            return Ok(None);
        }
        for host in inventory.host_names() {
            let layers = inventory.host_layers(&host)?.unwrap_or_default();
            let own = layers.iter().rev().find_map(|layer| layer.get("ansible_host"));
            if own.is_some_and(|own| own.value.as_str() == Some(address)) {
                return Ok(Some(host));
            }
        }
        Ok(None)
    }

    /// An entry of `hostvars`.
    pub(super) fn host_stack(self: &Arc<Self>, host: &str) -> Result<Option<Stack>> {
        if self.inventory().host_layers(host)?.is_none() {
            return Ok(None);
        }
        self.stack(&PlayLayers::default(), &TaskLayers::default(), Some(host)).map(Some)
    }

    fn push_highest(&self, stack: &mut Stack, play: &PlayLayers, task: &TaskLayers) {
        stack.push(task.role_params.iter().chain(&task.include_params));
        stack.push([&self.extra, &*self.magic.read()]);
        stack.push(&play.magic);
        stack.push_on_demand(play.on_demand.clone());
        stack.push(&task.magic);
    }

    fn vars_file(
        &self,
        entry: &VarsFile,
        known: Stack,
        has_host: bool,
    ) -> Result<Option<Arc<Layer>>> {
        let renderer = known.into_renderer();
        let mut names = Vec::new();
        for alternative in &entry.alternatives {
            let name = match renderer.render(alternative) {
                Ok(name) => name.to_string(),
                // It may need a host, or a fact that is not gathered yet.
                Err(error) if error.undefined || !has_host => return Ok(None),
                Err(error) => return Err(error.diagnostic.at(&entry.position)),
            };
            if let Ok(path) = renderer.find_file("vars", &name) {
                return self.layer_file(&path).map(Some).map_err(|error| error.at(&entry.position));
            }
            names.push(name);
        }
        let message = format!("vars_files: there is no file '{}'", names.join("' or '"));
        diagnostic::warn(Diagnostic::new(message).at(&entry.position));
        Ok(None)
    }

    /// Facts; and included variables, then set variables.
    fn runtime_layers(&self, host: &str) -> (Arc<Layer>, Layers) {
        let layers = |runtime: &RuntimeVariables| {
            let by_tasks = runtime.included.iter().chain([&runtime.set]);
            (runtime.fact_variables.clone(), by_tasks.cloned().collect())
        };
        let known = self.runtime.read().get(host).map(layers);
        known.unwrap_or_else(|| self.update(host, |runtime| layers(runtime)))
    }

    fn update<T>(&self, host: &str, change: impl FnOnce(&mut RuntimeVariables) -> T) -> T {
        let mut all = self.runtime.write();
        change(all.entry(host.into()).or_insert_with(|| {
            RuntimeVariables::with_facts(&self.cached_facts(host), self.config.inject_facts_as_vars)
        }))
    }

    /// A resumed run must start from the cache as it was, not as the run itself left it.
    pub fn record_cached_facts(&self, replay_log: Arc<dyn ReplayLog>) {
        self.cache_replay_log.get_or_init(|| replay_log);
    }

    fn cached_facts(&self, host: &str) -> Map {
        let Some(cache) = &self.fact_cache else { return Map::new() };
        let (replay_log, question) = (self.cache_replay_log.get(), host.into());
        let facts = replay_log
            .and_then(|replay_log| replay_log.recall(&question, &Value::Null))
            .unwrap_or_else(|| {
                let facts = cache.load(host).unwrap_or_default().into();
                replay_log.inspect(|replay_log| replay_log.record(&question, &Value::Null, &facts));
                facts
            });
        facts.as_map().cloned().unwrap_or_default()
    }

    pub fn has_gathered_facts(&self, host: &str) -> bool {
        self.update(host, |runtime| runtime.facts.flag(GATHERED))
    }

    pub fn add_facts(&self, host: &str, facts: &Map, position: &Position) {
        self.update(host, |runtime| {
            runtime.add_facts(facts, self.config.inject_facts_as_vars, Some(position));
            if let Some(cache) = &self.fact_cache {
                cache.store(host, &runtime.facts);
            }
        });
        let names = facts.iter().filter_map(|(name, _)| name.as_text());
        self.changes.lock().note(names.chain([&"ansible_facts".into()]));
    }

    pub fn clear_facts(&self, host: &str) {
        self.update(host, |runtime| {
            runtime.facts = Map::new();
            runtime.fact_variables =
                RuntimeVariables::with_facts(&Map::new(), false).fact_variables;
        });
        self.changes.lock().note_general();
        if let Some(cache) = &self.fact_cache {
            cache.remove(host);
        }
    }

    /// The layer for [`Variables::add_included`]. `variables` may be replaced by an identical mapping.
    pub fn layer_to_include(&self, variables: &mut Value, position: &Position) -> Arc<Layer> {
        self.recent_includes.share(variables, position)
    }

    pub fn add_included(&self, host: &str, variables: &Arc<Layer>) {
        let merge = self.config.merge_mappings;
        self.update(host, |runtime| included::add(&mut runtime.included, variables, merge));
        self.changes.lock().note_general();
    }

    pub fn set(&self, host: &str, variables: &Layer) {
        self.update(host, |runtime| Arc::make_mut(&mut runtime.set).absorb(variables, false));
        self.changes.lock().note(variables.iter().map(|(name, _)| name));
    }
}
