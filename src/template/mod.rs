//! Jinja as Ansible has it: filters, tests and lookups, over lazily rendered variables.
//!
//! `syntax` turns source into a tree, by way of minijinja's parser. `eval` walks that tree over the
//! values of `python`. `context` resolves variables, and `typing` gives the result its type.

mod allocator;
mod cache;
mod context;
mod error;
mod eval;
mod external;
mod files;
mod filters;
mod foreign;
mod globals;
mod limits;
mod lookups;
mod network;
mod plugins;
mod predicates;
mod python;
mod renderer;
mod survey;
mod syntax;
#[cfg(test)]
mod tests;
mod typing;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::bridge::Bridge;
use crate::config::Config;
use crate::loader::Loader;
use crate::value::{Map, Text, Value};

pub use error::{Error, Result};
pub use external::{ReplayLog, take_environment_reads};
pub use limits::interrupt;
pub use renderer::Renderer;
pub use survey::{Need, Provider, Survey, Use};

/// Whose rules type a rendered template and judge a condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    V218,
    V219,
}

/// The variables that a template sees.
pub trait Scope: Send + Sync {
    fn get(&self, name: &str) -> Option<Binding>;
    fn names(&self) -> Vec<Text>;

    fn replay_log(&self) -> Option<Arc<dyn ReplayLog>> {
        None
    }
}

pub enum Binding {
    /// May hold templates, which are rendered in the scope that gave it.
    Value(Value),
    /// A mapping whose entries are scopes of their own, as `hostvars` is.
    Scopes(Arc<dyn Scopes>),
}

pub trait Scopes: Send + Sync {
    fn get(&self, key: &str) -> Option<Arc<dyn Scope>>;
    fn keys(&self) -> Vec<Text>;
}

/// What one run shares: the settings, the compiled templates and the rendered variables.
pub struct Templar {
    dialect: Dialect,
    limits: limits::Limits,
    config: Arc<Config>,
    loader: Arc<Loader>,
    bridge: Arc<Bridge>,
    compiled: cache::Compiled,
    rendered: cache::SharedVariables,
    vaults: cache::Vaults,
    forbids_effects: AtomicBool,
}

impl Templar {
    pub fn new(dialect: Dialect, config: Arc<Config>, loader: Arc<Loader>) -> Arc<Self> {
        let (compiled, rendered, vaults, forbids_effects) = Default::default();
        let bridge = Bridge::new(&config);
        Arc::new(Self {
            dialect,
            limits: limits::Limits::of(&config),
            config,
            loader,
            bridge,
            compiled,
            rendered,
            vaults,
            forbids_effects,
        })
    }

    pub fn bridge(&self) -> &Arc<Bridge> {
        &self.bridge
    }

    /// From now on a lookup that could run a program or write a file gives an undefined value.
    pub fn forbid_effects(&self) {
        self.forbids_effects.store(true, Ordering::Relaxed);
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// Cheap: the engine makes several for each task and host.
    pub fn renderer(self: &Arc<Self>, scope: Arc<dyn Scope>) -> Renderer {
        Renderer::new(self.clone(), scope)
    }
}

/// The parameters that the `template` action and lookup share. `None` is Ansible's default.
#[derive(Clone, Debug, Default)]
pub struct FileOptions {
    pub trim_blocks: Option<bool>,
    pub lstrip_blocks: Option<bool>,
    pub newline_sequence: Option<String>,
    pub block_start_string: Option<String>,
    pub block_end_string: Option<String>,
    pub variable_start_string: Option<String>,
    pub variable_end_string: Option<String>,
    pub comment_start_string: Option<String>,
    pub comment_end_string: Option<String>,
    /// The file's name as the task gave it, for `template_path`.
    pub name: Option<String>,
    /// For `template_destpath`.
    pub destination: Option<String>,
    pub extra_variables: Map,
}
