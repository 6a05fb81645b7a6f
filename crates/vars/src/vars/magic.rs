//! The magic variables that hold for a whole run.

use super::Layer;
use crate::config::{Config, paths};
use crate::template::Dialect;
use crate::value::{Map, OMIT, Text, trusted_list, trusted_path};

/// How the run was asked for, as far as playbooks can see it.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub check_mode: bool,
    pub diff: bool,
    pub verbosity: u8,
    pub forks: usize,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub limit: Option<String>,
    pub inventory_sources: Vec<String>,
    /// What a run under `--bundle` can see of it.
    pub bundle_variables: Map,
}

pub fn run_layer(invocation: &Invocation, config: &Config, dialect: Dialect) -> Layer {
    let mut magic = Map::new()
        .with("omit", Text::trusted(OMIT))
        .with("ansible_version", version(dialect))
        .with("ansible_check_mode", invocation.check_mode)
        .with("ansible_diff_mode", invocation.diff)
        .with("ansible_verbosity", invocation.verbosity)
        .with("ansible_forks", invocation.forks)
        .with("ansible_run_tags", trusted_list(&invocation.tags))
        .with("ansible_skip_tags", trusted_list(&invocation.skip_tags))
        .with("ansible_inventory_sources", trusted_list(&invocation.inventory_sources))
        .with("ansible_config_file", config.file.as_deref().map(trusted_path))
        .with("ansible_playbook_python", paths::controller_python().map(trusted_path));
    magic.extend(invocation.limit.as_deref().map(|limit| ("ansible_limit", Text::trusted(limit))));
    magic.extend(&invocation.bundle_variables);
    Layer::from_map(&magic, None)
}

fn version(dialect: Dialect) -> Map {
    let [major, minor, revision] = dialect.release();
    let full = Text::trusted(format!("{major}.{minor}.{revision}"));
    let named = |name: &str| Text::trusted(name);
    Map::new()
        .with(named("string"), &full)
        .with(named("full"), full)
        .with(named("major"), major)
        .with(named("minor"), minor)
        .with(named("revision"), revision)
}
