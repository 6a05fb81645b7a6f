//! Jinja as Ansible has it: filters, tests and lookups, over variables that are rendered when they
//! are used. `syntax` turns source into a tree, by way of minijinja's parser. `eval` walks that
//! tree over the values of `python`, which behave as Python's do. `context` resolves variables, and
//! `typing` gives the result its type. `docs/compatibility.md` lists the differences from Ansible.
//!
//! # Terms
//!
//! - [`Templar`]: what a whole run shares: the settings, and the caches of compiled and rendered
//!   templates.
//! - [`Scope`]: the variables that a template sees, as they were written. The caller supplies it.
//! - [`Renderer`]: a templar with one scope. The rest of muster renders through its methods.
//! - `Context`: one call of a renderer. It tracks what the result depends on, and whether it is
//!   trusted.
//! - `Data`: a value while a template runs. Unlike a [`Value`], it can be changed, or be undefined.
//! - `Fault`: an error that a template may still catch. It leaves this module as an [`Error`].
//! - [`Dialect`]: the release of ansible-core whose rules apply.
//!
//! # Invariants
//!
//! - Only a `Value::Template`, which the user wrote, or a template file is rendered. Text from a
//!   node, a lookup or `!unsafe` is a plain string, and so is every rendered result. In 2.18
//!   a trusted result can become a template again, through `reread.rs` alone.
//! - Text is evaluated as an expression only if it is trusted (`Context::expression`). A result is
//!   trusted only if its template touched no untrusted text.
//! - The clock, random numbers and lookups are read through `external.rs`. It writes the answers to
//!   the scope's [`ReplayLog`], so that a resumed run gets the same ones.
//! - A rendered variable or a costly template is used again only while all that it read is the same,
//!   in `hostvars` too. A `file` lookup is made again to find that out. What depends on the clock,
//!   chance or any other lookup is rendered at every use.
//! - A render has limits on its steps, its memory and its depth, and Ctrl-C ends it.
//!
//! # Example
//!
//! ```yaml
//! port: 8080
//! url: "http://{{ inventory_hostname }}:{{ port + 1 }}"
//! ```
//!
//! To render `{{ url | upper }}`, [`Renderer::render`] compiles it, or finds it in the cache. The
//! evaluator asks the context for `url`, which the scope gives as a template, so that is rendered
//! first in the same scope. On the host `web1` the result is `HTTP://WEB1:8081`. If `port` were
//! undefined, `url` would be an undefined value that carries the fault. `url | default('')` would
//! drop the fault, and `upper` would report "'port' is undefined, in the value of url".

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
mod reread;
mod shared;
mod survey;
mod syntax;
#[cfg(test)]
mod tests;
mod typing;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::bridge::Bridge;
use crate::config::Config;
use crate::loader::Loader;
use crate::value::{Map, Position, Text, Value};
use context::OnUndefined;

pub use crate::config::Dialect;
pub use error::{Error, Result};
pub use external::{ReplayLog, take_environment_reads};
pub use limits::interrupt;
pub use plugins::{Kind as PluginKind, is_native, native_names};
pub use renderer::Renderer;
pub use reread::{has_template, never_reread};
pub use survey::{Need, Provider, Survey, Use};

/// The variables that a template sees.
pub trait Scope: Send + Sync {
    fn get(&self, name: &str) -> Option<Binding>;
    fn names(&self) -> Vec<Text>;

    /// Where the winning definition of the variable is written.
    fn origin(&self, _name: &str) -> Option<Position> {
        None
    }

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

    /// `None` if it does not keep track of its changes.
    fn stamp(&self) -> Option<Stamp> {
        None
    }

    /// Whether it has the same entries as then, each with the same variables of these names, or
    /// with `None` of any name.
    fn is_unchanged(&self, _since: Stamp, _names: Option<&HashSet<Text>>) -> bool {
        false
    }
}

/// A moment in the life of some [`Scopes`].
#[derive(Clone, Copy)]
pub struct Stamp {
    pub owner: u64,
    pub changes: u64,
}

/// What one run shares: the settings, the compiled templates and the rendered variables.
pub struct Templar {
    dialect: Dialect,
    /// The setting `jinja2_native`, which only 2.18 has.
    is_native: bool,
    /// By the setting `error_on_undefined_vars`, which only 2.18 has.
    on_undefined: OnUndefined,
    limits: limits::Limits,
    config: Arc<Config>,
    loader: Arc<Loader>,
    bridge: Arc<Bridge>,
    compiled: cache::Compiled,
    variables: shared::SharedResults,
    /// Those that have proved costly.
    templates: shared::SharedResults,
    /// Likewise, where the result goes into another template as it is.
    evaluations: shared::SharedResults,
    distinct_lists: python::DistinctLists,
    vaults: cache::Vaults,
    forbids_effects: AtomicBool,
}

impl Templar {
    pub fn new(dialect: Dialect, config: Arc<Config>, loader: Arc<Loader>) -> Arc<Self> {
        let (compiled, variables, templates, evaluations, distinct_lists, vaults, forbids_effects) =
            Default::default();
        let bridge = Bridge::new(dialect, &config, loader.clone());
        let is_legacy = dialect == Dialect::V218;
        let is_strict = !is_legacy || config.settings.flag("DEFAULT_UNDEFINED_VAR_BEHAVIOR");
        Arc::new(Self {
            dialect,
            is_native: is_legacy && config.settings.flag("DEFAULT_JINJA2_NATIVE"),
            on_undefined: if is_strict { OnUndefined::Fail } else { OnUndefined::KeepSource },
            limits: limits::Limits::of(&config),
            config,
            loader,
            bridge,
            compiled,
            variables,
            templates,
            evaluations,
            distinct_lists,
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
