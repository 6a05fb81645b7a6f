//! Runs what muster has no native version of, with the ansible-core that the user has installed.
//! Python starts only when something needs it. `docs/bridge.md` has the rules.

mod actions;
mod callbacks;
mod channel;
mod modules;
mod plugin_process;
mod process;
mod site;
mod vars_plugins;
mod wire;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::IoSlice;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use nix::sys::socket::{ControlMessage, MsgFlags, UnixAddr, sendmsg};
use parking_lot::{Mutex, ReentrantMutex, RwLock};
use serde_json::{Value as Json, json};

pub use actions::{ActionPlugin, Turn, Worker};
pub use callbacks::{CallbackOptions, Callbacks};
pub use channel::{Variable, Variables};
pub use modules::{Code, ForeignModule, Style};
pub use plugin_process::PluginProcess;
use process::{HOW_TO_INSTALL, Process, Setup};
use site::Site;
pub use vars_plugins::{Contribution, Entity, Stage};

use crate::config::{Config, Dialect};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader::Loader;
use crate::value::{Position, Value};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Filter,
    Test,
    Lookup,
}

impl Kind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
        }
    }
}

/// What ansible-core makes of a task's name.
pub enum Installed {
    /// Its full name after any redirection, and its file.
    Module(String, PathBuf),
    Action(String, PathBuf),
}

/// Each is a Python process, and the default for `forks` is sized for tasks that need none.
const WORKERS_BY_DEFAULT: usize = 64;

pub struct Bridge {
    /// How many calls of action plugins run at once, and likewise of filters, tests and lookups.
    pub most_workers: usize,
    site: RwLock<Site>,
    /// Spares most runs the lock on `site`.
    has_site_plugins: AtomicBool,
    vars_plugin_count: AtomicUsize,
    missing_vars_plugin: OnceLock<Option<Diagnostic>>,
    node_pythons: OnceLock<Result<Value>>,
    dialect: Dialect,
    setup: Setup,
    /// The process for all but callbacks, once it has been needed.
    python: ReentrantMutex<RefCell<Option<Result<Process>>>>,
    forks: plugin_process::Forks,
    actions: Mutex<IndexMap<(String, PathBuf), Arc<ActionPlugin>>>,
    modules: Mutex<IndexMap<PathBuf, Arc<ForeignModule>>>,
    /// Whether a native filter or test is replaced, by the last of the site's files to mention it.
    replaced: RwLock<HashMap<(Kind, String, PathBuf), bool>>,
}

impl Bridge {
    pub fn new(dialect: Dialect, config: &Config, loader: Arc<Loader>) -> Arc<Self> {
        let site = Site::new(config);
        Arc::new(Self {
            has_site_plugins: site.has_template_plugins().into(),
            vars_plugin_count: site.vars_plugins().count().into(),
            site: site.into(),
            missing_vars_plugin: OnceLock::new(),
            node_pythons: OnceLock::new(),
            dialect,
            setup: Setup::new(config, loader),
            python: Default::default(),
            most_workers: config.forks.unwrap_or(0).max(WORKERS_BY_DEFAULT),
            forks: Default::default(),
            actions: Default::default(),
            modules: Default::default(),
            replaced: Default::default(),
        })
    }

    /// Notes the folder of a playbook or role, where `library` and its like may be.
    pub fn add_folder(&self, folder: &Path) {
        let mut site = self.site.write();
        site.add_folder(folder);
        self.has_site_plugins.store(site.has_template_plugins(), Ordering::Relaxed);
        self.vars_plugin_count.store(site.vars_plugins().count(), Ordering::Relaxed);
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.site.read().folders.clone()
    }

    pub fn site_module(&self, name: &str) -> Option<PathBuf> {
        self.site.read().module(name).cloned()
    }

    pub fn site_action(&self, name: &str) -> Option<PathBuf> {
        self.site.read().action(name).cloned()
    }

    /// The module in this file, which is read and packaged once.
    pub fn module(
        &self,
        name: &str,
        path: PathBuf,
        position: &Position,
    ) -> Result<Arc<ForeignModule>> {
        let mut modules = self.modules.lock();
        if !modules.contains_key(&path) {
            modules.insert(
                path.clone(),
                Arc::new(ForeignModule::inspect(name, path.clone(), position)?),
            );
        }
        Ok(modules[&path].clone())
    }

    /// The plugin in this file, which ansible-core finds by that name among those collections.
    pub fn action(
        &self,
        name: &str,
        path: PathBuf,
        collections: &[String],
        position: &Position,
    ) -> Arc<ActionPlugin> {
        let key = (name.to_owned(), path.clone());
        let new = || Arc::new(ActionPlugin::new(name, path, collections, position));
        self.actions.lock().entry(key).or_insert_with(new).clone()
    }

    /// Asks ansible-core, which knows its own modules and every redirection.
    pub fn find_installed(&self, name: &str, collections: &[String]) -> Result<Option<Installed>> {
        let request =
            json!({ "operation": "find_module", "name": name, "collections": collections });
        let found = self.request(&format!("the module '{name}'"), &request, None)?;
        let field = |name| found.get(name).map(Value::to_string);
        Ok(match (field("action"), field("name"), field("path")) {
            (Some(name), _, Some(path)) => Some(Installed::Action(name, path.into())),
            (None, Some(name), Some(path)) => Some(Installed::Module(name, path.into())),
            _ => None,
        })
    }

    /// Says before a run which tasks would fail for want of ansible-core. They may never be reached.
    pub fn warn_if_unusable(&self) {
        let mut needers = Vec::new();
        for module in self.modules.lock().values().filter(|it| it.is_python()) {
            needers.push((module.title(), module.position.clone()));
        }
        needers.extend(self.actions.lock().values().map(|it| (it.title(), it.position.clone())));
        for (title, position) in needers {
            if let Err(error) = self.require(&title) {
                diagnostic::warn(error.at(&position));
            }
        }
    }

    /// Fails, naming `needer`, if there is no ansible-core.
    pub fn require(&self, needer: &str) -> Result<()> {
        self.with_process(needer, |_| Ok(()))
    }

    pub fn is_usable(&self) -> bool {
        self.ansible_version().is_some()
    }

    pub fn ansible_version(&self) -> Option<String> {
        self.with_process("", |process| Ok(process.ansible_version.clone())).ok()
    }

    /// Where this ansible-core looks for a node's Python, in order. Its modules may run on no other.
    pub fn node_pythons(&self) -> Result<Value> {
        let ask = || self.request("", &json!({ "operation": "node_pythons" }), None);
        self.node_pythons.get_or_init(ask).clone()
    }

    /// Whether ansible-core is there and knows a plugin of this name.
    pub fn has(&self, kind: Kind, name: &str) -> bool {
        self.plugin_file(name, kind, name).is_ok_and(|file| file.is_truthy())
    }

    /// Why a plugin that is installed cannot be used, as when a library that it imports is missing.
    pub fn failure_to_load(&self, kind: Kind, name: &str) -> Option<Diagnostic> {
        let error = self.plugin_file(name, kind, name).err().filter(|_| self.is_usable())?;
        Some(Diagnostic::new(format!(
            "the {} '{name}' cannot be loaded: {}",
            kind.word(),
            error.message
        )))
    }

    /// Null if ansible-core knows no such plugin.
    fn plugin_file(&self, needer: &str, kind: Kind, name: &str) -> Result<Value> {
        let request = json!({ "operation": "plugin_file", "kind": kind.word(), "name": name });
        self.request(needer, &request, None)
    }

    /// As far as can be told without Python.
    pub fn might_be_sites_own(&self, kind: Kind, name: &str) -> bool {
        let site = self.site.read();
        kind == Kind::Lookup && site.has_lookup(name)
            || !site.files_mentioning(kind, name).is_empty()
    }

    /// Whether the site has a plugin of its own under this name. Asked at every call of a filter.
    pub fn is_sites_own(&self, kind: Kind, name: &str) -> bool {
        if !self.has_site_plugins.load(Ordering::Relaxed) {
            return false;
        }
        if kind == Kind::Lookup {
            return self.site.read().has_lookup(name);
        }
        let files = self.site.read().files_mentioning(kind, name);
        let Some(last) = files.last() else { return false };
        let key = (kind, name.to_owned(), last.clone());
        if let Some(&known) = self.replaced.read().get(&key) {
            return known;
        }
        let file =
            self.plugin_file(&last.display().to_string(), kind, name).map_err(diagnostic::warn);
        let is_own = file.is_ok_and(|file| files.contains(&file.to_string().into()));
        self.replaced.write().insert(key, is_own);
        is_own
    }

    /// `needer` names what the request is for, in case there is no ansible-core.
    fn request(
        &self,
        needer: &str,
        request: &Json,
        variables: Option<&dyn Variables>,
    ) -> Result<Value> {
        Ok(wire::decode(&self.with_process(needer, |it| it.request(request, variables))?))
    }

    /// Has the process load a plugin and fork. `cannot_load` words a failure of the first.
    fn fork(
        &self,
        needer: &str,
        request: &Json,
        cannot_load: impl Fn(Diagnostic) -> Diagnostic,
    ) -> Result<channel::Channel> {
        let cannot_start = |cause: &dyn std::fmt::Display| {
            Diagnostic::new(format!("cannot start {needer}: {cause}"))
        };
        let (channel, far_end) = channel::Channel::new().map_err(|error| cannot_start(&error))?;
        self.with_process(needer, |process| {
            process.channel.send(request);
            // Python's buffered reading would drop the descriptors, so it says when it waits for them.
            if let Some(Err(error)) = channel::outcome(&process.receive()?) {
                return Err(cannot_load(error));
            }
            let descriptors = [far_end.socket.as_raw_fd(), far_end.printed.as_raw_fd()];
            let rights = [ControlMessage::ScmRights(&descriptors)];
            let socket = process.channel.socket.as_raw_fd();
            sendmsg::<UnixAddr>(socket, &[IoSlice::new(b"!")], &rights, MsgFlags::empty(), None)
                .map_err(|error| cannot_start(&error))?;
            channel::outcome(&process.receive()?)
                .transpose()
                .map_err(|it| cannot_start(&it.message))
        })?;
        Ok(channel)
    }

    /// A plugin that ends the process fails its own task alone: the next request gets a new one.
    fn with_process<T>(&self, needer: &str, work: impl FnOnce(&Process) -> Result<T>) -> Result<T> {
        let python = self.python.lock();
        // It is borrowed if a plugin's question has led here.
        if let Ok(mut slot) = python.try_borrow_mut()
            && slot.as_ref().is_none_or(|started| started.as_ref().is_ok_and(Process::has_ended))
        {
            *slot = Some(Process::start(&self.setup, |_| ()));
        }
        match python.borrow().as_ref().expect("it was started above") {
            Ok(process) => process.learn_folders(&self.folders()).and_then(|()| work(process)),
            Err(cause) => Err(lacks_ansible(needer, cause)),
        }
    }

    /// The user's `ansible-inventory`, set to print what one plugin's file gives, and no more.
    pub fn inventory_command(&self, plugin: &str, file: &Path) -> Result<Command> {
        self.require(&format!("the inventory plugin '{plugin}'"))?;
        let mut command = process::python("from ansible.cli.inventory import main; main()")?;
        command.args(["--list", "--export", "-i"]).arg(file);
        command.env("ANSIBLE_INVENTORY_UNPARSED_FAILED", "1").env("ANSIBLE_VARS_ENABLED", "");
        command.env("ANSIBLE_INVENTORY_ENABLED", plugin).env("ANSIBLE_VERBOSITY", "0");
        Ok(command)
    }
}

fn lacks_ansible(needer: &str, cause: &Diagnostic) -> Diagnostic {
    let message = format!("{needer} needs ansible-core on this machine, and {}", cause.message);
    Diagnostic::new(message).hint(HOW_TO_INSTALL)
}
