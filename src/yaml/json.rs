//! JSON, which Ansible tries before YAML: it reads `1e3`, tabs and surrogate pairs differently.

use super::{Kind, Node, read};
use crate::value::{Position, Value};

/// The user's own JSON, with the wrappers in which Ansible writes vaults and unsafe text.
pub fn parse(text: &str, position: &Position) -> serde_json::Result<Node> {
    Ok(node(&serde_json::from_str(text)?, position))
}

fn node(value: &Value, position: &Position) -> Node {
    let wrapped = |name| value.get(name).and_then(Value::as_str);
    let kind = if let Some(envelope) = wrapped("__ansible_vault") {
        Kind::Scalar(read::vault(envelope, position))
    } else if let Some(text) = wrapped("__ansible_unsafe") {
        Kind::Scalar(text.into())
    } else {
        match value {
            Value::Str(text) => Kind::Scalar(Value::authored(text, position)),
            Value::List(items) => {
                Kind::Sequence(items.iter().map(|item| node(item, position)).collect())
            }
            Value::Map(map) => Kind::Mapping(
                map.iter().map(|(key, item)| (node(key, position), node(item, position))).collect(),
            ),
            _ => Kind::Scalar(value.clone()),
        }
    };
    Node { position: position.clone(), kind }
}
