//! Settings from `ansible.cfg` and the `ANSIBLE_*` variables.

use std::path::PathBuf;
use std::time::Duration;

use crate::diagnostic::Result;

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The `ansible.cfg` in use.
    pub file: Option<PathBuf>,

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

impl Config {
    pub fn load() -> Result<Self> {
        todo!()
    }
}
