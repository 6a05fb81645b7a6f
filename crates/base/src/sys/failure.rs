//! The error of everything that works on a machine rather than on the user's files.

use std::fmt::Display;
use std::path::Path;

use crate::value::pattern::PatternError;
use crate::value::{Map, Value};

pub type Result<T> = std::result::Result<T, Failure>;

/// Why something could not be done, and any further fields for a task's result.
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

    #[must_use]
    pub fn with_fields(mut self, fields: Map) -> Self {
        self.fields.extend(fields);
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
