//! Jinja as Ansible has it: filters, tests and lookups, over lazily rendered variables.

use std::path::Path;
use std::sync::Arc;

use crate::config::Config;
use crate::diagnostic::Diagnostic;
use crate::loader::Loader;
use crate::value::{Map, Text, Value};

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

#[derive(Clone, Debug)]
pub struct Error {
    pub diagnostic: Diagnostic,
    /// The cause is an undefined variable, attribute or item.
    pub undefined: bool,
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        error.diagnostic
    }
}

/// What one run shares: the environment and the compiled templates.
pub struct Templar {}

impl Templar {
    pub fn new(_dialect: Dialect, _config: Arc<Config>, _loader: Arc<Loader>) -> Arc<Self> {
        todo!()
    }

    pub fn dialect(&self) -> Dialect {
        todo!()
    }

    /// Cheap: the engine makes several for each task and host.
    pub fn renderer(self: &Arc<Self>, _scope: Arc<dyn Scope>) -> Renderer {
        todo!()
    }
}

/// Renders in one scope, which does not change while this lives. Lookups find their files by the
/// scope's `ansible_search_path` and `playbook_dir`.
#[derive(Clone)]
pub struct Renderer {}

impl Renderer {
    /// The value with every template and vault in it rendered. The result holds neither.
    pub fn render(&self, _value: &Value) -> Result<Value> {
        todo!()
    }

    /// A rendered variable, or `None` if the scope has none of that name.
    pub fn variable(&self, _name: &str) -> Result<Option<Value>> {
        todo!()
    }

    /// One entry of `when`, `until`, `failed_when` or `that`, as it was written.
    pub fn condition(&self, _condition: &Value) -> Result<bool> {
        todo!()
    }

    /// A bare expression, as `debug: var=` takes. Untrusted text is refused.
    pub fn expression(&self, _source: &Text) -> Result<Value> {
        todo!()
    }

    /// The items of `with_<lookup>: <terms>`, from the terms as they were written.
    pub fn loop_items(&self, _lookup: &str, _terms: &Value) -> Result<Vec<Value>> {
        todo!()
    }

    /// Finds `name` under `folder` (`files`, `templates`, `vars`) along the search path.
    pub fn find_file(&self, _folder: &str, _name: &str) -> Result<std::path::PathBuf> {
        todo!()
    }

    /// Renders a template file, with `ansible_managed` and the `template_*` variables.
    pub fn render_file(&self, _path: &Path, _options: &FileOptions) -> Result<String> {
        todo!()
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
    /// For `template_destpath`.
    pub destination: Option<String>,
    pub extra_variables: Map,
}
