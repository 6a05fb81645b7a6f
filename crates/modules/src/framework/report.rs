//! What a module returns.

use crate::sys::Failure;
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
        Failure::new(message).with_fields(self.into_result(false, false))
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
