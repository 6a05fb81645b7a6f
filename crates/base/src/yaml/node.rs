//! Parsed values that keep their place in the file.

use std::path::Path;
use std::sync::Arc;

use super::{DuplicateKeys, parse_json, read};
use crate::diagnostic::{Diagnostic, Result};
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
    pub fn scalar(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Scalar(value) => Some(value),
            _ => None,
        }
    }

    /// The entry of a mapping; `None` for any other node.
    pub fn get(&self, name: &str) -> Option<&Self> {
        let Kind::Mapping(entries) = &self.kind else { return None };
        let is_named = |key: &Self| key.scalar().and_then(Value::as_str) == Some(name);
        entries.iter().find(|(key, _)| is_named(key)).map(|(_, value)| value)
    }

    /// The value of the key that is written at `key`, at any depth.
    pub fn value_of_key_at(&self, key: &Position) -> Option<&Self> {
        match &self.kind {
            Kind::Scalar(_) => None,
            Kind::Sequence(items) => items.iter().find_map(|item| item.value_of_key_at(key)),
            Kind::Mapping(entries) => entries.iter().find_map(|(written, value)| {
                if written.position == *key { Some(value) } else { value.value_of_key_at(key) }
            }),
        }
    }

    /// Where the key or the item is written to which these keys and indexes lead, or else the last
    /// one on the way that is written out.
    pub fn place_of(&self, path: &[Value]) -> Option<&Position> {
        let (step, rest) = path.split_first()?;
        let (place, inner) = match &self.kind {
            Kind::Scalar(_) => return None,
            Kind::Sequence(items) => {
                let item = items.get(usize::try_from(step.as_int()?).ok()?)?;
                (&item.position, item)
            }
            Kind::Mapping(entries) => {
                let (key, value) = entries.iter().find(|(key, _)| key.scalar() == Some(step))?;
                (&key.position, value)
            }
        };
        inner.place_of(rest).or(Some(place))
    }

    /// Whether Python would count it as false.
    pub fn is_empty(&self) -> bool {
        match &self.kind {
            Kind::Scalar(value) => !value.is_truthy(),
            Kind::Sequence(items) => items.is_empty(),
            Kind::Mapping(entries) => entries.is_empty(),
        }
    }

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
pub fn parse(text: &str, file: &Path) -> Result<Node> {
    parse_with(text, file, DuplicateKeys::default())
}

pub fn parse_with(text: &str, file: &Path, duplicate_keys: DuplicateKeys) -> Result<Node> {
    let position = Position::of_file(file);
    if text.trim_start().starts_with(['{', '['])
        && let Ok(node) = parse_json(text, &position)
    {
        return Ok(node);
    }
    let options = read::Options { trusted: true, duplicate_keys };
    let mut documents = read::documents(text, &position, options)?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => {
            Err(Diagnostic::syntax("this file holds a second YAML document", &second.position)
                .hint("remove the '---' before it"))
        }
        (Some(document), None) => Ok(document),
        (None, None) => Ok(Node { position, kind: Kind::Scalar(Value::Null) }),
    }
}

/// Parses documents that are data from elsewhere: no text in them is trusted or a template.
pub fn parse_data(text: &str) -> Result<Vec<Value>> {
    let options = read::Options { trusted: false, duplicate_keys: DuplicateKeys::Ignore };
    let documents = read::documents(text, &Position::of_file("<text>"), options)?;
    Ok(documents.iter().map(Node::to_value).collect())
}
