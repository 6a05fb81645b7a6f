//! Merging and comparing the documents that kubeadm and the kubelet read.

use indexmap::IndexSet;
use serde_json::{Map, Value as Json};

use crate::observe::document;

/// The lists whose items are told apart by a field. Several items may share a name, as flags can.
const NAMED_LISTS: [(&str, &str); 9] = [
    ("command", "name"),
    ("containers", "name"),
    ("env", "name"),
    ("extraArgs", "name"),
    ("extraEnvs", "name"),
    ("extraVolumes", "name"),
    ("initContainers", "name"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
];
/// These only grow: a name that a client uses must not vanish from a certificate.
const NAME_SETS: [&str; 3] = ["certSANs", "peerCertSANs", "serverCertSANs"];
/// kubeadm leaves these out of the kubelet's configuration while they are false or zero.
const OMITTED_WHEN_ZERO: [&str; 9] = [
    "enableContentionProfiling",
    "evictionMaxPodGracePeriod",
    "kernelMemcgNotification",
    "podsPerCore",
    "protectKernelDefaults",
    "readOnly",
    "readOnlyPort",
    "rotateCertificates",
    "serverTLSBootstrap",
];

/// The field that names the items, if `versions` are all such a list or nothing.
fn naming_field(key: &str, versions: &[&Json]) -> Option<&'static str> {
    let (_, field) = NAMED_LISTS.iter().find(|(list, _)| *list == key)?;
    let is_named = |list: &&Json| {
        list.is_null() || list.as_array().is_some_and(|items| items.iter().all(Json::is_object))
    };
    if versions.iter().all(is_named) { Some(field) } else { None }
}

fn names_in(field: &str, lists: &[&Json]) -> IndexSet<String> {
    let items = lists.iter().flat_map(|list| document::items(list));
    items.map(|item| document::plain(&item[field])).collect()
}

fn items_named(list: &Json, field: &str, name: &str) -> Vec<Json> {
    let items = document::items(list).iter();
    items.filter(|item| document::plain(&item[field]) == name).cloned().collect()
}

fn keys_in<'a>(mappings: &[&'a Json]) -> IndexSet<&'a String> {
    mappings.iter().filter_map(|mapping| mapping.as_object()).flat_map(Map::keys).collect()
}

fn is_mapping_or_nothing(value: &Json) -> bool {
    value.is_object() || value.is_null()
}

fn is_nothing(key: &str, value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.iter().all(|(key, value)| is_nothing(key, value)),
        _ => OMITTED_WHEN_ZERO.contains(&key) && (*value == false || *value == 0),
    }
}

fn duration(value: &Json) -> Option<jiff::SignedDuration> {
    value.as_str()?.parse().ok()
}

/// Whether two values of the field `key` mean the same, however kubeadm has respelled one.
pub fn same(key: &str, left: &Json, right: &Json) -> bool {
    match (left, right) {
        _ if left == right || (is_nothing(key, left) && is_nothing(key, right)) => true,
        (Json::Object(_), Json::Object(_)) => {
            keys_in(&[left, right]).into_iter().all(|key| same(key, &left[key], &right[key]))
        }
        (Json::Array(left), Json::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same(key, a, b))
        }
        (Json::Number(left), Json::Number(right)) => left.as_f64() == right.as_f64(),
        // A flag's value is only text.
        _ => key != "value" && duration(left).is_some() && duration(left) == duration(right),
    }
}

/// `base` with what `wanted` says. A null takes a field away, and `value: null` an item of a list.
pub fn overlay(key: &str, base: &Json, wanted: &Json) -> Json {
    if let Json::Object(fields) = wanted {
        let mut merged = base.as_object().cloned().unwrap_or_default();
        for (key, value) in fields {
            let before = merged.get(key).unwrap_or(&Json::Null);
            let after = overlay(key, before, value);
            if value.is_null() {
                merged.shift_remove(key);
            } else if !same(key, before, &after) {
                merged.insert(key.clone(), after);
            }
        }
        return merged.into();
    }
    if wanted.is_array() && NAME_SETS.contains(&key) {
        let names = document::strings(base).into_iter().chain(document::strings(wanted));
        return names.collect::<IndexSet<_>>().into_iter().collect();
    }
    let Some(field) = naming_field(key, &[base, wanted]).filter(|_| wanted.is_array()) else {
        return wanted.clone();
    };
    let mut merged = Vec::new();
    for name in names_in(field, &[base, wanted]) {
        let said = items_named(wanted, field, &name);
        merged.extend(if said.is_empty() { items_named(base, field, &name) } else { said });
    }
    merged.retain(|item| item.get("value") != Some(&Json::Null));
    merged.into()
}

/// `base` without anything that `wanted` mentions.
pub fn without(key: &str, base: &Json, wanted: &Json) -> Json {
    if let (Json::Object(fields), Json::Object(mentioned)) = (base, wanted) {
        let rest = fields.iter().map(|(key, value)| match mentioned.get(key) {
            Some(wanted) => (key.clone(), without(key, value, wanted)),
            None => (key.clone(), value.clone()),
        });
        return Json::Object(rest.filter(|(_, value)| !value.is_null()).collect());
    }
    let Some(field) = naming_field(key, &[base, wanted]) else { return Json::Null };
    let mentioned = names_in(field, &[wanted]);
    let items = document::items(base).iter();
    items.filter(|item| !mentioned.contains(&document::plain(&item[field]))).cloned().collect()
}

/// `live`, with the change from `before` to `after` made to it.
pub fn carry(key: &str, live: &Json, before: &Json, after: &Json) -> Json {
    if same(key, before, after) || same(key, live, after) {
        return live.clone();
    }
    if live.is_object() && is_mapping_or_nothing(before) && is_mapping_or_nothing(after) {
        let fields = keys_in(&[live, after]).into_iter();
        let fields =
            fields.map(|key| (key.clone(), carry(key, &live[key], &before[key], &after[key])));
        return Json::Object(fields.filter(|(_, value)| !value.is_null()).collect());
    }
    let Some(field) = naming_field(key, &[live, before, after]) else { return after.clone() };
    let mut merged = Vec::new();
    for name in names_in(field, &[live, after]) {
        let [live, before, after] = [live, before, after].map(|it| items_named(it, field, &name));
        match (&live[..], &before[..], &after[..]) {
            ([live], [before], [after]) => merged.push(carry(key, live, before, after)),
            _ if before == after => merged.extend(live),
            _ => merged.extend(after),
        }
    }
    merged.into()
}

/// A line for each difference, as in `apiServer.extraArgs[v]: 2 -> 4`.
pub fn changes(before: &Json, after: &Json) -> Vec<String> {
    let mut lines = Vec::new();
    add_changes(&mut lines, "", "", before, after);
    lines
}

fn add_changes(lines: &mut Vec<String>, path: &str, key: &str, before: &Json, after: &Json) {
    if same(key, before, after) {
        return;
    }
    if is_mapping_or_nothing(before) && is_mapping_or_nothing(after) {
        for key in keys_in(&[before, after]) {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            add_changes(lines, &path, key, &before[key], &after[key]);
        }
        return;
    }
    let Some(field) = naming_field(key, &[before, after]) else {
        return lines.push(format!("{path}: {} -> {}", shown(before), shown(after)));
    };
    for name in names_in(field, &[before, after]) {
        let [before, after] = [before, after].map(|list| items_named(list, field, &name));
        let path = format!("{path}[{name}]");
        let values = |items: &[Json]| match items {
            [] => shown(&Json::Null),
            _ => Vec::from_iter(items.iter().map(|item| document::plain(&item["value"]))).join(" "),
        };
        match (key, &before[..], &after[..]) {
            _ if same(key, &before.clone().into(), &after.clone().into()) => {}
            ("command" | "extraArgs", ..) => {
                lines.push(format!("{path}: {} -> {}", values(&before), values(&after)));
            }
            (_, [], _) => lines.push(format!("{path}: added")),
            (_, _, []) => lines.push(format!("{path}: removed")),
            ("containers", [before], [after]) => add_changes(lines, &path, key, before, after),
            // A variable's value may be a secret.
            _ => lines.push(format!("{path}: changed")),
        }
    }
}

fn shown(value: &Json) -> String {
    if value.is_null() { "(unset)".to_owned() } else { document::plain(value) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn flags(words: &str) -> Json {
        let flag = |word: &str| {
            let (name, value) = word.split_once('=').unwrap();
            json!({"name": name, "value": if value.is_empty() { None } else { Some(value) }})
        };
        json!({"extraArgs": Vec::from_iter(words.split_whitespace().map(flag))})
    }

    #[test]
    fn the_inventory_changes_only_what_it_mentions() {
        for (base, wanted, expected) in [
            (flags("a=1 b=2"), flags("b=3 c=4"), flags("a=1 b=3 c=4")),
            (flags("a=1 a=2 b=2"), flags("a=3"), flags("a=3 b=2")),
            (flags("a=1 b=2"), flags("a="), flags("b=2")),
            (
                json!({"certSANs": ["a"]}),
                json!({"certSANs": ["b"]}),
                json!({"certSANs": ["a", "b"]}),
            ),
            (json!({"x": {"y": 1, "z": 2}}), json!({"x": {"y": null}}), json!({"x": {"z": 2}})),
            (json!({"list": [1, 2]}), json!({"list": [3]}), json!({"list": [3]})),
            (json!({"t": "1m0s"}), json!({"t": "60s", "readOnlyPort": 0}), json!({"t": "1m0s"})),
            (json!({}), json!({"failSwapOn": false}), json!({"failSwapOn": false})),
        ] {
            let merged = overlay("", &base, &wanted);
            assert_eq!(merged, expected);
            assert_eq!(overlay("", &merged, &wanted), expected, "a second time");
        }
    }

    #[test]
    fn a_change_is_carried_past_edits_made_by_hand() {
        for (live, before, after, expected) in [
            ("a=1 hand=1", "a=1", "a=2", "a=2 hand=1"),
            ("a=edited", "a=1", "a=1 b=2", "a=edited b=2"),
            ("a=1 b=2 hand=1", "a=1 b=2", "a=1", "a=1 hand=1"),
            ("a=edited", "", "a=2", "a=2"),
            ("b=1", "a=1 b=1", "a=1 b=2", "b=2"),
        ] {
            assert_eq!(carry("", &flags(live), &flags(before), &flags(after)), flags(expected));
        }
    }

    #[test]
    fn what_is_mentioned_can_be_left_out() {
        let base = json!({"api": flags("a=1 b=2"), "x": 1, "y": 2});
        let rest = without("", &base, &json!({"api": flags("a=5"), "x": 7}));
        assert_eq!(rest, json!({"api": flags("b=2"), "y": 2}));
    }

    #[test]
    fn changes_name_a_variable_but_not_its_value() {
        let before = json!({"api": flags("a=1"), "t": "1m", "env": [{"name": "K", "value": "s1"}]});
        let after = json!({"api": flags("b=2"), "t": "60s", "env": [{"name": "K", "value": "s2"}]});
        let expected =
            ["api.extraArgs[a]: 1 -> (unset)", "api.extraArgs[b]: (unset) -> 2", "env[K]: changed"];
        assert_eq!(changes(&before, &after), expected);
    }
}
