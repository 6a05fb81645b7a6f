//! The `group_vars` and `host_vars` beside an inventory or a playbook, and what vars plugins find there.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Context;
use crate::bridge::{Bridge, Contribution, Entity, Stage};
use crate::config::{Config, short_name};
use crate::diagnostic::{self, Class, Diagnostic, Reason, Result};
use crate::loader::{self, Layer, Loader};
use crate::value::Text;

/// Folders can link back to themselves.
pub const MAX_FOLDER_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Group,
    Host,
}

/// Files are read when first needed, so another environment's vault needs no password.
pub struct VarsFolder {
    path: PathBuf,
    config: Arc<Config>,
    loader: Arc<Loader>,
    bridge: Arc<Bridge>,
    has_files: bool,
    loaded: Mutex<HashMap<(Owner, String), Arc<Layer>>>,
    from_plugins: Mutex<HashMap<PluginQuestion, Vec<Arc<Layer>>>>,
}

/// How many plugins there were, and what they were asked about.
type PluginQuestion = (usize, Stage, Owner, Vec<Text>);

impl VarsFolder {
    pub(super) fn open(path: &Path, context: &Context) -> Arc<Self> {
        let mut enabled = context.config.settings.list("VARIABLE_PLUGINS_ENABLED");
        Arc::new(Self {
            has_files: enabled.any(|name| short_name(name) == "host_group_vars")
                && ["group_vars", "host_vars"].iter().any(|name| path.join(name).is_dir()),
            path: path.into(),
            config: context.config.clone(),
            loader: context.loader.clone(),
            bridge: context.templar.bridge().clone(),
            loaded: Mutex::default(),
            from_plugins: Mutex::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The variables of a host, or of some groups, weakest first.
    pub fn variables(&self, stage: Stage, entities: &[Entity]) -> Result<Vec<Arc<Layer>>> {
        let Some(first) = entities.first() else { return Ok(Vec::new()) };
        let owner = if first.groups.is_some() { Owner::Host } else { Owner::Group };
        let files = || {
            let with_files = entities.iter().filter(|_| self.has_files);
            with_files.map(move |entity| self.in_files(owner, entity.name))
        };
        let plugins = self.bridge.vars_plugin_count();
        if plugins == 0 || !self.can_run_plugins()? {
            let is_early = self.config.settings.text("RUN_VARS_PLUGINS") == Some("start");
            let is_due = is_early == (stage == Stage::Inventory);
            return if is_due { files().collect() } else { Ok(Vec::new()) };
        }
        let question = (plugins, stage, owner, entities.iter().map(|it| it.name.clone()).collect());
        if let Some(layers) = self.from_plugins.lock().get(&question) {
            return Ok(layers.clone());
        }
        let mut layers = Vec::new();
        for contribution in self.bridge.run_vars_plugins(&self.path, stage, entities)? {
            match contribution {
                Contribution::Files => layers.extend(files().collect::<Result<Vec<_>>>()?),
                Contribution::Plugin(layer) => layers.push(Arc::new(layer)),
            }
        }
        Ok(self.from_plugins.lock().entry(question).or_insert(layers).clone())
    }

    /// A run without a plugin's variables could succeed with a default in place of a password.
    fn can_run_plugins(&self) -> Result<bool> {
        let without_python = self.bridge.require_for_vars_plugins().err();
        let can_run = without_python.is_none();
        let Some(lack) = without_python.or_else(|| self.bridge.missing_vars_plugin()) else {
            return Ok(true);
        };
        let lack = lack.because(Reason::ChangesResults);
        if self.config.settings.flag("MUSTER_IGNORE_UNSUPPORTED") {
            diagnostic::warn(lack);
            return Ok(can_run);
        }
        let hint = "to run without it, set ignore_unsupported = true under [muster] in ansible.cfg";
        let hint = format!("{}; or, {hint}", lack.hint.as_deref().unwrap_or_default());
        Err(Diagnostic { class: Class::Options, ..lack.hint(hint) })
    }

    fn in_files(&self, owner: Owner, name: &str) -> Result<Arc<Layer>> {
        let key = (owner, name.to_owned());
        let mut loaded = self.loaded.lock();
        if let Some(layer) = loaded.get(&key) {
            return Ok(layer.clone());
        }
        let mut layer = Layer::default();
        for file in self.files(owner, name)? {
            let document = self.loader.yaml(&file)?;
            if !document.is_empty() {
                layer.supersede(&Layer::from_node(&document)?, self.config.merge_mappings);
            }
        }
        Ok(loaded.entry(key).or_insert(Arc::new(layer)).clone())
    }

    pub fn group_entries(&self) -> Vec<(String, PathBuf)> {
        let mut found = entries(&self.path.join("group_vars"), 0).unwrap_or_default();
        for (name, _) in &mut found {
            if let Some(group) = self.extensions().find_map(|it| name.strip_suffix(it)) {
                *name = group.to_owned();
            }
        }
        found
    }

    /// The first of `name`, `name.yml` and so on that exists; of a folder, every file in it.
    fn files(&self, owner: Owner, name: &str) -> Result<Vec<PathBuf>> {
        // A name can come from a node, through `add_host` or `group_by`.
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Ok(Vec::new());
        }
        let folder = self.path.join(if owner == Owner::Group { "group_vars" } else { "host_vars" });
        let candidates = [""].into_iter().chain(self.extensions());
        let mut files = Vec::new();
        match candidates.map(|it| folder.join(format!("{name}{it}"))).find(|path| path.exists()) {
            Some(path) if path.is_dir() => self.collect(&path, 0, &mut files)?,
            found => files.extend(found),
        }
        Ok(files)
    }

    fn collect(&self, folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
        for (name, path) in entries(folder, depth)? {
            let extension = name.rfind('.').map(|dot| &name[dot..]);
            if name.starts_with('.') || name.ends_with('~') {
                continue;
            } else if path.is_dir() && extension.is_none() {
                self.collect(&path, depth + 1, files)?;
            } else if path.is_file()
                && extension.is_none_or(|it| self.extensions().any(|known| known == it))
            {
                files.push(path);
            }
        }
        Ok(())
    }

    fn extensions(&self) -> impl Iterator<Item = &str> {
        self.config.settings.list("YAML_FILENAME_EXTENSIONS")
    }
}

/// The names and paths in a folder, sorted.
pub fn entries(folder: &Path, depth: usize) -> Result<Vec<(String, PathBuf)>> {
    if depth > MAX_FOLDER_DEPTH {
        let message = format!("{} is more than {MAX_FOLDER_DEPTH} folders deep", folder.display());
        return Err(Diagnostic::new(message).hint("does a link lead back to its own folder?"));
    }
    let named =
        |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    let mut entries: Vec<_> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| entry.map(named)).collect())
        .map_err(|error| loader::cannot("list", folder, &error))?;
    entries.sort();
    Ok(entries)
}
