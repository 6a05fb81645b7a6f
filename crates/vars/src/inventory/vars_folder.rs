//! The `group_vars` and `host_vars` beside an inventory or a playbook.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::Config;
use crate::diagnostic::{self, Diagnostic, Reason, Result};
use crate::loader::{self, Layer, Loader};

/// Folders can link back to themselves.
pub const MAX_FOLDER_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Group,
    Host,
}

/// Files are read when first needed, so another environment's vault needs no password.
pub struct VarsFolder {
    path: PathBuf,
    config: Arc<Config>,
    loader: Arc<Loader>,
    loaded: Mutex<HashMap<(Owner, String), Arc<Layer>>>,
}

impl VarsFolder {
    /// `None` if the folder holds no variables.
    pub fn open(path: &Path, config: &Arc<Config>, loader: &Arc<Loader>) -> Option<Arc<Self>> {
        warn_of_plugins(&path.join("vars_plugins"));
        let mut plugins = config.settings.list("VARIABLE_PLUGINS_ENABLED");
        let is_used = plugins.any(is_built_in)
            && ["group_vars", "host_vars"].iter().any(|name| path.join(name).is_dir());
        if !is_used {
            return None;
        }
        let (config, loader) = (config.clone(), loader.clone());
        Some(Arc::new(Self { path: path.into(), config, loader, loaded: Mutex::default() }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn variables(&self, owner: Owner, name: &str) -> Result<Arc<Layer>> {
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

fn is_built_in(plugin: &str) -> bool {
    plugin.trim_start_matches("ansible.builtin.") == "host_group_vars"
}

/// Variables that a Python plugin would have given must not go missing silently.
pub fn warn_of_configured_plugins(config: &Config) {
    for folder in config.settings.paths("DEFAULT_VARS_PLUGIN_PATH") {
        warn_of_plugins(&folder);
    }
    config
        .settings
        .list("VARIABLE_PLUGINS_ENABLED")
        .filter(|it| !is_built_in(it))
        .for_each(warn_of);
}

pub fn warn_of_plugins(folder: &Path) {
    for (name, path) in entries(folder, 0).unwrap_or_default() {
        if name.ends_with(".py") && name != "__init__.py" && !waits_to_be_enabled(&path) {
            warn_of(&path.to_string_lossy());
        }
    }
}

/// Ansible runs such a plugin only if `vars_plugins_enabled` names it.
fn waits_to_be_enabled(plugin: &Path) -> bool {
    let source = fs::read_to_string(plugin).unwrap_or_default().replace(' ', "");
    ["REQUIRES_ENABLED=True", "REQUIRES_WHITELIST=True"].iter().any(|mark| source.contains(mark))
}

fn warn_of(plugin: &str) {
    let message = format!("the vars plugin {plugin} is not run, so its variables are missing");
    diagnostic::warn(Diagnostic::new(message).because(Reason::ChangesResults));
}
