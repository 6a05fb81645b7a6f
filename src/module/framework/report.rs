//! What a module returns.

use std::fmt::Display;
use std::path::Path;

use crate::value::pattern::PatternError;
use crate::value::{Map, Value};

/// The fields of a module's result.
#[derive(Debug, Default)]
pub struct Report {
    fields: Map,
    diffs: Vec<Value>,
    warnings: Vec<Value>,
}

impl Report {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.fields.insert(field, value);
    }

    #[must_use]
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.set(field, value);
        self
    }

    pub fn set_if_some(&mut self, field: &str, value: Option<impl Into<Value>>) {
        self.fields.extend(value.map(|value| (field, value)));
    }

    pub fn take(&mut self, field: &str) -> Option<Value> {
        self.fields.remove(field)
    }

    /// A failure that keeps these fields and warnings.
    pub fn into_failure(self, message: impl Into<String>) -> Failure {
        Failure { message: message.into(), fields: self.into_result(false, false) }
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into().into());
    }

    /// What `--diff` shows: two texts, or two mappings.
    pub fn diff(&mut self, header: &str, before: impl Into<Value>, after: impl Into<Value>) {
        let diff = Map::new().with("before_header", header).with("after_header", header);
        self.diffs.push(diff.with("before", before).with("after", after).into());
    }

    pub(super) fn into_result(self, changed: bool, with_diffs: bool) -> Map {
        let mut result = Map::new().with("changed", changed);
        result.extend(self.fields);
        if with_diffs && !self.diffs.is_empty() {
            result.insert("diff", self.diffs);
        }
        if !self.warnings.is_empty() {
            result.insert("warnings", self.warnings);
        }
        result
    }
}

/// Why a task failed, with any further fields of its result.
#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    fields: Map,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), fields: Map::new() }
    }

    /// `what` could not be done, because of `cause`.
    pub fn because(what: impl Display, cause: impl Display) -> Self {
        Self::new(format!("{what}: {cause}"))
    }

    /// A file could not be used: `Failure::at("read", path, error)`.
    pub fn at(verb: &str, path: impl AsRef<Path>, cause: impl Display) -> Self {
        Self::because(format_args!("cannot {verb} {}", path.as_ref().display()), cause)
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        self.fields.get(name)
    }

    #[must_use]
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(field, value);
        self
    }

    pub fn into_result(self) -> Map {
        let mut result = Map::new().with("changed", false);
        result.extend(self.fields);
        result.with("failed", true).with("msg", self.message)
    }
}

impl From<PatternError> for Failure {
    fn from(error: PatternError) -> Self {
        Self::new(error.to_string())
    }
}
