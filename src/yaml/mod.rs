//! YAML 1.1 as PyYAML reads and writes it, with positions.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::Result;
use crate::value::{Map, Position, Value};

/// A parsed value with its place in the file. Aliases share their anchor's children, and merge keys
/// are already applied.
#[derive(Clone, Debug)]
pub struct Node {
    pub position: Position,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(Value),
    Sequence(Arc<[Node]>),
    Mapping(Arc<[(Node, Node)]>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::Sequence(items) => items.iter().map(Self::to_value).collect(),
            Kind::Mapping(entries) => entries
                .iter()
                .map(|(key, value)| (key.to_value(), value.to_value()))
                .collect::<Map>()
                .into(),
        }
    }
}

/// Parses the user's own document, whose text may hold templates. An empty one is null.
pub fn parse(_text: &str, _file: &Path) -> Result<Node> {
    todo!()
}

/// Parses documents that are data from elsewhere: no text in them is trusted or a template.
pub fn parse_data(_text: &str) -> Result<Vec<Value>> {
    todo!()
}
