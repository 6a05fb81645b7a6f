//! Values as JSON that loses nothing. A JSON object has one key, which names its form:
//!
//! | Form | Holds |
//! | --- | --- |
//! | `pairs` | A mapping, as `[[key, value], ...]`, since its keys need not be text |
//! | `tuple`, `set` | The members |
//! | `float`, `integer` | A number that JSON cannot carry, as text |
//! | `bytes`, `timestamp` | Their text |
//! | `trusted` | To Python: text that the user wrote, and that has no template in it |
//! | `authored`, `vault` | From a vars plugin: text that may be a template, or an inline vault |

use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::value::{Authored, Collection, Form, Map, Position, Text, Value};

pub fn encode(value: &Value) -> Json {
    let members = |items: &[Value]| items.iter().map(encode).collect::<Json>();
    match value {
        Value::Float(number) if !number.is_finite() => json!({ "float": number.to_string() }),
        Value::Int(number) if i64::try_from(*number).is_err() => {
            json!({ "integer": number.to_string() })
        }
        Value::Str(text) => match text.form() {
            Form::Bytes => json!({ "bytes": text.as_str() }),
            Form::LargeInt => json!({ "integer": text.as_str() }),
            Form::Timestamp => json!({ "timestamp": text.as_str() }),
            _ if text.is_trusted() && !text.has_markers() => json!({ "trusted": text.as_str() }),
            _ => text.as_str().into(),
        },
        Value::List(items) => members(items),
        Value::Collection(Collection::Tuple, items) => json!({ "tuple": members(items) }),
        Value::Collection(Collection::Set, items) => json!({ "set": members(items) }),
        Value::Map(map) => {
            let pairs: Json =
                map.iter().map(|(key, item)| json!([encode(key), encode(item)])).collect();
            json!({ "pairs": pairs })
        }
        scalar => serde_json::to_value(scalar).unwrap_or_else(|_| scalar.to_string().into()),
    }
}

/// No text in it is ever rendered.
pub fn decode(value: &Value) -> Value {
    decode_from(value, None)
}

/// With a `source`, text that Python calls the user's own may be a template.
pub fn decode_from(value: &Value, source: Option<&Position>) -> Value {
    let Some((form, content)) = value.as_map().and_then(|map| map.named().next()) else {
        return value.map_members(|member| decode_from(member, source));
    };
    let members = || content.one_or_many().iter().map(|member| decode_from(member, source));
    let text = content.as_str().unwrap_or_default();
    match (form, source) {
        ("pairs", _) => {
            let entry = |pair: Value| match pair.as_list()? {
                [key, item] => Some((key.clone(), item.clone())),
                _ => None,
            };
            members().filter_map(entry).collect::<Map>().into()
        }
        ("tuple", _) => Value::tuple(members().collect()),
        ("set", _) => Value::set(members().collect()),
        ("float", _) => text.parse::<f64>().ok().into(),
        ("integer", _) => Value::decimal(text).into(),
        ("timestamp", _) => Text::from(text).in_form(Form::Timestamp).into(),
        ("authored", Some(position)) => Value::authored(text, position),
        ("vault", Some(position)) => Value::Vault(Arc::new(Authored {
            text: Text::trusted(text),
            position: position.clone(),
        })),
        _ => content.clone(),
    }
}
