//! Values as JSON that loses nothing: a mapping is `{"pairs": [[key, value], ...]}`, since its keys
//! need not be text, and a float that JSON cannot write is `{"float": "inf"}`.

use serde_json::{Value as Json, json};

use crate::value::{Map, Value};

pub fn encode(value: &Value) -> Json {
    match value {
        Value::Float(number) if !number.is_finite() => json!({ "float": number.to_string() }),
        Value::List(items) | Value::Collection(_, items) => items.iter().map(encode).collect(),
        Value::Map(map) => {
            let pairs: Json =
                map.iter().map(|(key, item)| json!([encode(key), encode(item)])).collect();
            json!({ "pairs": pairs })
        }
        scalar => serde_json::to_value(scalar).unwrap_or_else(|_| scalar.to_string().into()),
    }
}

pub fn decode(value: &Value) -> Value {
    if let Some(pairs) = value.get("pairs").and_then(Value::as_list) {
        let entry = |pair: &Value| match pair.as_list()? {
            [key, item] => Some((decode(key), decode(item))),
            _ => None,
        };
        return pairs.iter().filter_map(entry).collect::<Map>().into();
    }
    match (value.get("float").and_then(Value::as_str), value) {
        (Some(word), _) => word.parse::<f64>().ok().into(),
        (None, Value::List(items)) => items.iter().map(decode).collect(),
        (None, scalar) => scalar.clone(),
    }
}
