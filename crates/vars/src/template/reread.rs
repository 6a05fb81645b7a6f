//! Braces in a result. 2.18 renders some results again, unless they are marked as unsafe.

use crate::value::{Position, Text, Value, bytes};

/// In binary data, markers are there by chance.
pub fn is_template(text: &Text) -> bool {
    text.is_trusted() && text.has_markers() && !bytes::has_strays(text)
}

pub fn has_template(value: &Value) -> bool {
    match value {
        Value::Str(text) => is_template(text),
        _ if !value.contents().markers => false,
        Value::List(items) => items.iter().any(has_template),
        Value::Map(map) => map.iter().any(|(_, member)| has_template(member)),
        _ => false,
    }
}

/// With a template for each trusted text that has markers.
pub fn as_templates(value: &Value, position: &Position) -> Value {
    match value {
        _ if !has_template(value) => value.clone(),
        Value::Str(text) => Value::authored(text, position),
        _ => value.map_members(|member| as_templates(member, position)),
    }
}

/// With the trust taken from each such text, so that it is never rendered.
pub fn never_reread(value: &Value) -> Value {
    match value {
        _ if !has_template(value) => value.clone(),
        Value::Str(text) => Text::from(text.shared().clone()).into(),
        _ => value.map_members(never_reread),
    }
}
