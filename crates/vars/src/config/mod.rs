//! Settings from `ansible.cfg` and the `ANSIBLE_*` variables.

mod dialect;
mod ini;
pub mod paths;
mod settings;
#[cfg(test)]
mod tests;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

pub use dialect::Dialect;
use ini::Ini;
use settings::Environment;
pub use settings::{Definition, Settings, definitions};

use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader;

const FILE_NAME: &str = "ansible.cfg";
/// What `facts_modules` may name.
pub const NATIVE_FACT_MODULES: [&str; 4] = ["smart", "setup", "package_facts", "service_facts"];

/// The settings that flags can override, or that are read for every task. The rest are in
/// `settings`, by name.
#[derive(Clone, Debug)]
pub struct Config {
    /// The `ansible.cfg` in use.
    pub file: Option<PathBuf>,
    pub settings: Settings,
    pub dialect: Dialect,

    pub inventory: Vec<String>,
    pub roles_path: Vec<PathBuf>,
    pub collections_path: Vec<PathBuf>,
    pub library: Vec<PathBuf>,

    /// `None` unless the user set it.
    pub forks: Option<usize>,
    pub strategy: String,
    pub gathering: Gathering,
    pub any_errors_fatal: bool,
    pub force_handlers: bool,
    pub error_on_missing_handler: bool,
    pub task_timeout: u64,
    pub poll_interval: u64,
    pub no_log: bool,
    pub tags_run: Vec<String>,
    pub tags_skip: Vec<String>,

    /// `hash_behaviour = merge`.
    pub merge_mappings: bool,
    pub inject_facts_as_vars: bool,
    pub private_role_vars: bool,
    pub vars_root: VarsRoot,
    pub ansible_managed: String,

    pub transport: String,
    pub remote_user: Option<String>,
    pub remote_port: Option<u16>,
    pub private_key_file: Option<PathBuf>,
    pub host_key_checking: bool,
    pub timeout: Duration,
    pub ssh_retries: u32,
    pub ssh_executable: String,
    pub ssh_args: String,
    pub ssh_common_args: String,
    pub ssh_extra_args: String,
    pub ask_pass: bool,

    pub r#become: bool,
    pub become_method: String,
    pub become_user: String,
    pub become_exe: Option<String>,
    pub become_flags: Option<String>,
    pub become_ask_pass: bool,

    pub verbosity: u8,
    pub diff_always: bool,
    pub display_skipped_hosts: bool,
    pub display_ok_hosts: bool,
    pub show_custom_stats: bool,
    pub force_color: bool,
    pub no_color: bool,
    pub log_path: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gathering {
    #[default]
    Implicit,
    Explicit,
    Smart,
}

/// Where a task's `group_vars` and `host_vars` are, beside those of the inventory.
#[derive(Clone, Copy, Debug)]
pub enum VarsRoot {
    /// With the playbook.
    Top,
    /// In the task's role, or else with its file.
    Bottom,
    /// In each of its roles, and with its file.
    All,
}

/// Ansible's defaults.
impl Default for Config {
    fn default() -> Self {
        let (settings, _) = Settings::read(&Ini::default(), &|_| None).unwrap_or_default();
        Self::new(None, settings)
    }
}

impl Config {
    pub fn load() -> Result<Self> {
        Self::load_from(find_file())
    }

    pub fn load_from(file: Option<PathBuf>) -> Result<Self> {
        let (config, warnings) = Self::read(file, &|name| env::var(name).ok())?;
        warnings.into_iter().for_each(diagnostic::warn);
        Ok(config)
    }

    fn read(
        file: Option<PathBuf>,
        environment: Environment<'_>,
    ) -> Result<(Self, Vec<Diagnostic>)> {
        let ini = match &file {
            Some(file) => Ini::parse(&loader::decode_commented(&loader::read(file)?, file)?, file)?,
            None => Ini::default(),
        };
        let (settings, warnings) = Settings::read(&ini, environment)?;
        let mut config = Self::new(file, settings);
        if config.settings.flag("COLLECTIONS_SCAN_SYS_PATH") {
            config.collections_path.extend(paths::pip_collections());
        }
        config.no_color |= environment("NO_COLOR").is_some_and(|value| !value.is_empty());
        Ok((config, warnings))
    }

    fn new(file: Option<PathBuf>, settings: Settings) -> Self {
        let optional = |name: &str| settings.text(name).map(str::to_owned);
        let text = |name| optional(name).unwrap_or_default();
        let list = |name| settings.list(name).map(str::to_owned).collect();
        let flag = |name| settings.flag(name);
        let count = |name| settings.count(name);
        let become_method = text("DEFAULT_BECOME_METHOD");
        // A method's own section, such as [sudo_become_plugin], beats [privilege_escalation].
        let of_method = |option: &str| {
            let method = become_method.rsplit('.').next()?;
            settings.get(&format!("{method}_{option}"))?.as_str().map(str::to_owned)
        };
        Self {
            file,
            dialect: settings.text("MUSTER_DIALECT").and_then(Dialect::named).unwrap_or_default(),
            inventory: list("DEFAULT_HOST_LIST"),
            roles_path: settings.paths("DEFAULT_ROLES_PATH"),
            collections_path: settings.paths("COLLECTIONS_PATHS"),
            library: settings.paths("DEFAULT_MODULE_PATH"),
            forks: settings.is_set("DEFAULT_FORKS").then(|| count("DEFAULT_FORKS").max(1) as usize),
            strategy: text("DEFAULT_STRATEGY"),
            gathering: match settings.text("DEFAULT_GATHERING") {
                Some("explicit") => Gathering::Explicit,
                Some("smart") => Gathering::Smart,
                _ => Gathering::Implicit,
            },
            any_errors_fatal: flag("ANY_ERRORS_FATAL"),
            force_handlers: flag("DEFAULT_FORCE_HANDLERS"),
            error_on_missing_handler: flag("ERROR_ON_MISSING_HANDLER"),
            task_timeout: count("TASK_TIMEOUT").into(),
            poll_interval: count("DEFAULT_POLL_INTERVAL").into(),
            no_log: flag("DEFAULT_NO_LOG"),
            tags_run: list("TAGS_RUN"),
            tags_skip: list("TAGS_SKIP"),
            merge_mappings: settings.text("DEFAULT_HASH_BEHAVIOUR") == Some("merge"),
            inject_facts_as_vars: flag("INJECT_FACTS_AS_VARS"),
            private_role_vars: flag("DEFAULT_PRIVATE_ROLE_VARS"),
            vars_root: match settings.text("PLAYBOOK_VARS_ROOT") {
                Some("bottom") => VarsRoot::Bottom,
                Some("all") => VarsRoot::All,
                _ => VarsRoot::Top,
            },
            ansible_managed: text("DEFAULT_MANAGED_STR"),
            transport: text("DEFAULT_TRANSPORT"),
            remote_user: optional("DEFAULT_REMOTE_USER"),
            remote_port: count("DEFAULT_REMOTE_PORT").try_into().ok().filter(|&port| port > 0),
            private_key_file: settings.path("DEFAULT_PRIVATE_KEY_FILE"),
            host_key_checking: flag("HOST_KEY_CHECKING"),
            timeout: Duration::from_secs(count("DEFAULT_TIMEOUT").into()),
            ssh_retries: count("reconnection_retries"),
            ssh_executable: text("ssh_executable"),
            ssh_args: text("ssh_args"),
            ssh_common_args: text("ssh_common_args"),
            ssh_extra_args: text("ssh_extra_args"),
            ask_pass: flag("DEFAULT_ASK_PASS"),
            r#become: flag("DEFAULT_BECOME"),
            become_user: of_method("user").unwrap_or_else(|| text("DEFAULT_BECOME_USER")),
            become_exe: of_method("exe").or_else(|| optional("DEFAULT_BECOME_EXE")),
            become_flags: of_method("flags").or_else(|| optional("DEFAULT_BECOME_FLAGS")),
            become_ask_pass: flag("DEFAULT_BECOME_ASK_PASS"),
            become_method,
            verbosity: count("DEFAULT_VERBOSITY").try_into().unwrap_or(u8::MAX),
            diff_always: flag("DIFF_ALWAYS"),
            display_skipped_hosts: flag("DISPLAY_SKIPPED_HOSTS"),
            display_ok_hosts: flag("display_ok_hosts"),
            show_custom_stats: flag("SHOW_CUSTOM_STATS"),
            force_color: flag("ANSIBLE_FORCE_COLOR"),
            no_color: flag("ANSIBLE_NOCOLOR"),
            log_path: settings.path("DEFAULT_LOG_PATH"),
            settings,
        }
    }
}

/// A plugin's name without `ansible.builtin.` or `ansible.legacy.`.
pub fn short_name(plugin: &str) -> &str {
    let prefixes = ["ansible.builtin.", "ansible.legacy."];
    prefixes.iter().find_map(|prefix| plugin.strip_prefix(prefix)).unwrap_or(plugin)
}

/// The first of `$ANSIBLE_CONFIG`, `./ansible.cfg`, `~/.ansible.cfg` and the system's.
fn find_file() -> Option<PathBuf> {
    let readable = |path: PathBuf| fs::File::open(&path).is_ok().then_some(path);
    let named = || {
        let path = paths::resolve(&env::var("ANSIBLE_CONFIG").ok()?, None);
        readable(if path.is_dir() { path.join(FILE_NAME) } else { path })
    };
    named()
        .or_else(|| readable(paths::resolve(FILE_NAME, None)).filter(|file| is_protected(file)))
        .or_else(|| readable(paths::resolve("~/.ansible.cfg", None)))
        .or_else(|| readable(Path::new("/etc/ansible").join(FILE_NAME)))
}

/// Settings name programs to run, so a file that anyone could have put there is not used.
fn is_protected(file: &Path) -> bool {
    let folder = file.parent().unwrap_or(file);
    let open_to_all = fs::metadata(folder).is_ok_and(|it| it.permissions().mode() & 0o002 != 0);
    if open_to_all {
        let message = format!("ignoring {}: its folder is world writable", file.display());
        diagnostic::warn(Diagnostic::new(message).hint("name it in ANSIBLE_CONFIG to use it"));
    }
    !open_to_all
}
