//! A Python process on the controller, with the user's ansible-core loaded.

use std::cell::{Cell, RefCell};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::channel::{self, Channel, Variables};
use crate::config::{Config, paths};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader::{self, Loader};
use crate::value::Value;

const NEWEST_TESTED: [u32; 2] = [2, 22];
/// Reads `boot.py` from standard input, which then reads the rest.
const BOOTSTRAP: &str =
    "exec(compile(__import__('json').loads(input()), '<muster_bridge>', 'exec'))";
/// With `-c`, Python would import from the current folder.
const WITHOUT_CURRENT_FOLDER: &str = "import sys; sys.path = [p for p in sys.path if p]";
pub const HOW_TO_INSTALL: &str =
    "install it with 'pipx install ansible-core', or set MUSTER_PYTHON to a Python that has it";

macro_rules! sources {
    ($($module:literal),+) => {
        json!({
            "muster_bridge": "",
            $(concat!("muster_bridge.", $module):
                include_str!(concat!("python/muster_bridge/", $module, ".py")),)+
        })
    };
}

fn sources() -> Json {
    sources!(
        "actions",
        "callbacks",
        "channel",
        "clock",
        "controller",
        "functions",
        "models",
        "modules",
        "node",
        "values",
        "variables",
        "vars_plugins",
        "workers"
    )
}

/// The controller's Python, ready to run `code`.
pub fn python(code: &str) -> Result<Command> {
    let program =
        paths::controller_python().ok_or_else(|| Diagnostic::new("there is no python3 here"))?;
    let mut command = Command::new(program);
    command.arg("-c").arg(format!("{WITHOUT_CURRENT_FOLDER}; {code}")).env("PYTHONUTF8", "1");
    Ok(command)
}

/// A new release may move a duty to the controller, as 2.22 did with hiding secrets.
fn warn_if_untested(version: &str) {
    let release: Vec<u32> = version.split('.').take(2).map_while(|it| it.parse().ok()).collect();
    if release.as_slice() > NEWEST_TESTED.as_slice() {
        let [major, minor] = NEWEST_TESTED;
        let message = format!(
            "ansible-core {version} is newer than {major}.{minor}, the latest that muster was tested \
             with; its modules may show values that they mark no_log"
        );
        let hint = "set no_log on tasks that take secrets, or name an older one in MUSTER_PYTHON";
        diagnostic::warn(Diagnostic::new(message).hint(hint));
    }
}

/// What every process is started with.
pub struct Setup {
    pub loader: Arc<Loader>,
    library: Vec<PathBuf>,
    time_limit: u32,
}

impl Setup {
    pub fn new(config: &Config, loader: Arc<Loader>) -> Self {
        let time_limit = config.settings.count("MUSTER_PLUGIN_TIMEOUT");
        Self { loader, library: config.library.clone(), time_limit }
    }
}

pub struct Process {
    pub channel: Channel,
    child: RefCell<Child>,
    loader: Arc<Loader>,
    has_ended: Cell<bool>,
    /// How many of the site's folders it has been told of.
    folders_known: Cell<usize>,
    pub ansible_version: String,
}

impl Process {
    /// What it prints becomes warnings, unless `redirect` sends that elsewhere.
    pub fn start(setup: &Setup, redirect: impl FnOnce(&mut Command)) -> Result<Self> {
        let mut command = python(BOOTSTRAP)?;
        let program = Path::new(command.get_program()).to_owned();
        let spawn = move || -> io::Result<_> {
            let (channel, far_end) = Channel::new()?;
            command.stdin(OwnedFd::from(far_end.socket)).stdout(far_end.printed.try_clone()?);
            redirect(command.stderr(far_end.printed).env("ANSIBLE_FORCE_COLOR", "0"));
            Ok((channel, command.spawn()?))
        };
        let (channel, child) = spawn().map_err(|error| loader::cannot("run", &program, &error))?;
        let (has_ended, folders_known, ansible_version) = Default::default();
        let (child, loader) = (child.into(), setup.loader.clone());
        let mut process =
            Self { channel, child, loader, has_ended, folders_known, ansible_version };
        process.channel.send(&include_str!("python/boot.py").into());
        process.channel.send(&sources());
        // Until it says that it is ready, `input()` would swallow the next line as well.
        process.receive()?;
        let library = Vec::from_iter(setup.library.iter().map(|it| it.to_string_lossy()));
        let request =
            json!({ "operation": "start", "library": library, "time_limit": setup.time_limit });
        let version = process.request(&request, None).map_err(|error| {
            Diagnostic::new(format!("{} cannot load it: {}", program.display(), error.message))
        })?;
        process.ansible_version = version.to_string();
        warn_if_untested(&process.ansible_version);
        Ok(process)
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended.get()
    }

    pub fn learn_folders(&self, all: &[PathBuf]) -> Result<()> {
        if all.len() > self.folders_known.get() {
            let all = Vec::from_iter(all.iter().map(|it| it.to_string_lossy()));
            let added = &all[self.folders_known.replace(all.len())..];
            self.request(&json!({ "operation": "add_folders", "added": added, "all": all }), None)?;
        }
        Ok(())
    }

    /// The result, in its travelling form. Rendering a variable for a plugin may call another
    /// plugin, and so come back here.
    pub fn request(&self, request: &Json, variables: Option<&dyn Variables>) -> Result<Value> {
        self.channel.send(request);
        loop {
            let message = self.receive()?;
            if let Some(outcome) = channel::outcome(&message) {
                return outcome;
            }
            self.channel.send(&channel::answer(&message, variables, &self.loader));
        }
    }

    pub fn receive(&self) -> Result<Value> {
        let message = self.channel.receive().ok_or_else(|| self.ending())?;
        self.channel.warn_of_printed();
        message
    }

    /// Waits for it to exit, and says why it did.
    pub fn ending(&self) -> Diagnostic {
        self.has_ended.set(true);
        let status = self.child.borrow_mut().wait();
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        self.channel.last_words(&format!("Python ended with {status}"))
    }

    /// Lets it read what it was sent, remove its temporary files and exit. True if it did.
    pub fn finish(&self) -> bool {
        self.channel.hang_up();
        self.child.borrow_mut().wait().is_ok_and(|status| status.success())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.finish();
    }
}
