//! The plugins beside a site's playbooks and roles, found without starting Python.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::Kind;
use crate::config::{Config, short_name};

const NOT_MODULES: [&str; 12] =
    ["bak", "ini", "md", "ps1", "pyc", "pyo", "rpm", "rst", "swp", "txt", "yaml", "yml"];
const MODULE_SETTING: &str = "DEFAULT_MODULE_PATH";
/// How far below a configured folder Ansible looks.
const CONFIGURED_DEPTH: usize = 2;

#[derive(Default)]
pub struct Site {
    /// The folders of the playbooks and roles so far.
    pub folders: Vec<PathBuf>,
    /// The names in `vars_plugins_enabled` of those that are not native.
    pub enabled_vars_plugins: Vec<String>,
    beside: Plugins,
    configured: Plugins,
}

#[derive(Default)]
struct Plugins {
    modules: HashMap<String, PathBuf>,
    actions: HashMap<String, PathBuf>,
    lookups: HashMap<String, PathBuf>,
    /// Files of callback plugins.
    callbacks: Vec<String>,
    /// Files of vars plugins that run without being enabled.
    vars: Vec<String>,
    /// Files of filters and tests, with the words in each. Only Python can tell which are names.
    functions: Vec<(Kind, PathBuf, HashSet<String>)>,
}

impl Site {
    pub fn new(config: &Config) -> Self {
        let mut site = Self::default();
        site.configured.add(|_, setting| {
            // `--module-path` adds to the setting.
            let is_library = setting == MODULE_SETTING;
            let folders =
                if is_library { config.library.clone() } else { config.settings.paths(setting) };
            folders.iter().flat_map(|folder| files(folder, CONFIGURED_DEPTH)).collect()
        });
        let enabled = config.settings.list("VARIABLE_PLUGINS_ENABLED");
        let in_python = enabled.filter(|name| short_name(name) != "host_group_vars");
        site.enabled_vars_plugins = in_python.map(str::to_owned).collect();
        site
    }

    pub fn add_folder(&mut self, folder: &Path) {
        if self.folders.iter().any(|known| known == folder) {
            return;
        }
        self.folders.push(folder.to_owned());
        self.beside.add(|name, _| files(&folder.join(name), 0));
    }

    fn plugins(&self) -> impl Iterator<Item = &Plugins> {
        [&self.beside, &self.configured].into_iter()
    }

    pub fn module(&self, name: &str) -> Option<&PathBuf> {
        self.plugins().find_map(|plugins| plugins.modules.get(name))
    }

    pub fn action(&self, name: &str) -> Option<&PathBuf> {
        self.plugins().find_map(|plugins| plugins.actions.get(name))
    }

    pub fn callbacks(&self) -> impl Iterator<Item = &String> {
        self.plugins().flat_map(|plugins| &plugins.callbacks)
    }

    pub fn vars_plugins(&self) -> impl Iterator<Item = &String> {
        self.plugins().flat_map(|plugins| &plugins.vars).chain(&self.enabled_vars_plugins)
    }

    pub fn has_template_plugins(&self) -> bool {
        self.plugins().any(|plugins| !plugins.lookups.is_empty() || !plugins.functions.is_empty())
    }

    pub fn has_lookup(&self, name: &str) -> bool {
        self.plugins().any(|plugins| plugins.lookups.contains_key(name))
    }

    /// The files that might define a filter or test of this name.
    pub fn files_mentioning(&self, kind: Kind, name: &str) -> Vec<PathBuf> {
        let functions = self.plugins().flat_map(|plugins| &plugins.functions);
        let mentions = functions.filter(|(own, _, words)| *own == kind && words.contains(name));
        mentions.map(|(_, file, _)| file.clone()).collect()
    }
}

impl Plugins {
    /// `list` gives the files of one kind, from its folder's name or from its setting.
    fn add(&mut self, list: impl Fn(&str, &str) -> Vec<PathBuf>) {
        let python = |folder, setting| list(folder, setting).into_iter().filter(|it| is_python(it));
        let mut modules = list("library", MODULE_SETTING);
        modules.retain(|file| {
            file.extension().is_none_or(|own| !NOT_MODULES.iter().any(|it| own == *it))
        });
        index(&mut self.modules, modules);
        index(&mut self.actions, python("action_plugins", "DEFAULT_ACTION_PLUGIN_PATH"));
        index(&mut self.lookups, python("lookup_plugins", "DEFAULT_LOOKUP_PLUGIN_PATH"));
        let shown = |file: PathBuf| file.display().to_string();
        self.callbacks
            .extend(python("callback_plugins", "DEFAULT_CALLBACK_PLUGIN_PATH").map(shown));
        let vars = python("vars_plugins", "DEFAULT_VARS_PLUGIN_PATH");
        self.vars.extend(vars.filter(|file| !waits_to_be_enabled(file)).map(shown));
        let filters =
            python("filter_plugins", "DEFAULT_FILTER_PLUGIN_PATH").map(|it| (Kind::Filter, it));
        let tests = python("test_plugins", "DEFAULT_TEST_PLUGIN_PATH").map(|it| (Kind::Test, it));
        for (kind, file) in filters.chain(tests) {
            let source = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
            let words =
                source.split(|it: char| !it.is_alphanumeric() && it != '_').map(str::to_owned);
            self.functions.push((kind, file, words.collect()));
        }
    }
}

/// The first file of a name keeps it.
fn index(known: &mut HashMap<String, PathBuf>, files: impl IntoIterator<Item = PathBuf>) {
    for file in files {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        known.entry(name).or_insert(file);
    }
}

/// Ansible runs such a vars plugin only if `vars_plugins_enabled` names it.
fn waits_to_be_enabled(plugin: &Path) -> bool {
    let source = fs::read_to_string(plugin).unwrap_or_default().replace(' ', "");
    ["REQUIRES_ENABLED=True", "REQUIRES_WHITELIST=True"].iter().any(|mark| source.contains(mark))
}

fn is_python(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "py")
}

/// In order of name, and a folder's own before its subfolders'.
fn files(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        !name.starts_with(['.']) && !name.starts_with("__") && !name.ends_with('~')
    });
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let (folders, mut found): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
    found.extend(folders.iter().filter(|_| depth > 0).flat_map(|folder| files(folder, depth - 1)));
    found
}
