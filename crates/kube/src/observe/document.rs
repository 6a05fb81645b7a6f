//! The YAML files that kubeadm writes, which operators may have edited since.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use super::text;
use crate::module::Failure;
use crate::value::Value;
use crate::yaml::{self, YamlStyle, documents_as_json};

/// The first document that holds anything.
pub fn try_parse(text: &str) -> Result<Json, String> {
    Ok(documents_as_json(text)?
        .into_iter()
        .find(|document| !document.is_null())
        .unwrap_or_default())
}

/// Null if it is not YAML: the component that reads it will not run, and that is found instead.
pub fn parse(text: &str) -> Json {
    try_parse(text).unwrap_or_default()
}

pub fn read(path: impl AsRef<Path>) -> Json {
    parse(&text::read(path))
}

pub fn to_yaml(document: &Json) -> Result<String, Failure> {
    let style = YamlStyle { sort_keys: false, width: i32::MAX, ..YamlStyle::default() };
    let value = Value::from_serialize(document).map_err(|error| Failure::because("YAML", error))?;
    yaml::emit(&value, &style).map_err(|error| Failure::because("YAML", error.message))
}

/// Text that is there and not empty.
pub fn string(value: &Json) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The items of a list; none for any other value.
pub fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn strings(list: &Json) -> Vec<String> {
    items(list).iter().map(plain).collect()
}

/// A scalar without quotes, or JSON.
pub fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Every setting by its path, as in `logging/verbosity`. A list's items are joined by commas.
pub fn settings(document: &Json) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for (key, value) in document.as_object().into_iter().flatten() {
        match value {
            Json::Object(_) => all.extend(
                settings(value).into_iter().map(|(path, value)| (format!("{key}/{path}"), value)),
            ),
            Json::Array(_) => _ = all.insert(key.clone(), strings(value).join(",")),
            _ => _ = all.insert(key.clone(), plain(value)),
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_found_by_their_paths_in_any_style() {
        for text in [
            "---\r\na:\r\n  b: 1 # c\r\n  l:\r\n  - x\r\n  - k: v\r\n\r\n  d: \"0s\"\r\ne: {}",
            "{a: {b: 1, l: [x, {k: v}], d: 0s}}",
        ] {
            let found = settings(&parse(text));
            let found: Vec<_> = found.iter().map(|(key, value)| format!("{key}={value}")).collect();
            assert_eq!(found, ["a/b=1", "a/d=0s", r#"a/l=x,{"k":"v"}"#], "{text}");
        }
    }
}
