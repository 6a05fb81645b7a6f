//! JSON, which Ansible tries before YAML: it reads `1e3`, tabs and surrogate pairs differently.

use super::{Kind, Node, read};
use crate::value::{Map, Position, Value};

const VAULT: &str = "__ansible_vault";
const UNSAFE: &str = "__ansible_unsafe";

/// The user's own JSON, with the wrappers in which Ansible writes vaults and unsafe text.
pub fn parse(text: &str, position: &Position) -> serde_json::Result<Node> {
    Ok(node(&serde_json::from_str(text)?, position))
}

/// Data from the user's own file, whose text may hold templates.
pub fn node(value: &Value, position: &Position) -> Node {
    let wrapped = |name| value.get(name).and_then(Value::as_str);
    let kind = if let Some(envelope) = wrapped(VAULT) {
        Kind::Scalar(read::vault(envelope, position))
    } else if let Some(text) = wrapped(UNSAFE) {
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

/// The value with its vaults and untrusted text in the wrappers that [`parse`] reads, so that
/// reading it back makes no new template.
pub fn with_wrappers(value: &Value) -> Value {
    match value {
        Value::Vault(envelope) => Map::new().with(VAULT, &envelope.text).into(),
        Value::Str(text) if !text.is_trusted() => Map::new().with(UNSAFE, text).into(),
        _ => value.map_members(with_wrappers),
    }
}
