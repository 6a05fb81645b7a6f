//! A node's kubelet configuration as the inventory wants it.

use serde_json::Value as Json;

use super::merge;
use crate::module::{Failure, Result};
use crate::observe::document;
use crate::patches::Patches;

/// `live` is the node's file, and `stored` the cluster's shared configuration.
pub fn desired(
    live: &Json,
    stored: &Json,
    wanted: &Json,
    present_patches: &Patches,
    wanted_patches: &Patches,
) -> Result<Json> {
    let merged =
        if wanted.is_object() { merge::overlay("", stored, wanted) } else { stored.clone() };
    let earlier = patched(stored.clone(), present_patches)?;
    let unpatched = patched(merged.clone(), &wanted_patches.without_listed())?;
    let target = patched(merged, wanted_patches)?;
    let carried = merge::carry("", live, &earlier, &target);
    // The shared configuration and the folder of patches may say what this node's file does not.
    let carried = merge::carry("", &carried, &unpatched, &target);
    Ok(if wanted.is_object() {
        merge::overlay("", &carried, &mentioned(&target, wanted))
    } else {
        carried
    })
}

/// The fields of `config` that `wanted` mentions, with a null for each that it lacks.
fn mentioned(config: &Json, wanted: &Json) -> Json {
    let Json::Object(fields) = wanted else { return config.clone() };
    fields.iter().map(|(key, inner)| (key.clone(), mentioned(&config[key], inner))).collect()
}

fn patched(mut config: Json, patches: &Patches) -> Result<Json> {
    for (name, patch) in patches.of_kubelet() {
        let Json::Array(operations) = &patch else {
            config = merge::overlay("", &config, &patch);
            continue;
        };
        for operation in operations {
            apply(&mut config, operation).ok_or_else(|| {
                let (verb, path) = (&operation["op"], &operation["path"]);
                Failure::new(format!(
                    "the patch {name} cannot {verb} {path} in the kubelet's settings"
                ))
            })?;
        }
    }
    Ok(config)
}

/// One `add`, `replace` or `remove` of a JSON patch.
fn apply(config: &mut Json, operation: &Json) -> Option<()> {
    let (parent, last) = operation["path"].as_str()?.rsplit_once('/')?;
    let (key, value) = (last.replace("~1", "/").replace("~0", "~"), operation["value"].clone());
    match (document::string(&operation["op"])?, config.pointer_mut(parent)?) {
        ("add" | "replace", Json::Object(fields)) => drop(fields.insert(key, value)),
        ("remove", Json::Object(fields)) => drop(fields.shift_remove(&key)),
        ("add", Json::Array(items)) if key == "-" => items.push(value),
        ("add", Json::Array(items)) => {
            items.insert(key.parse().ok().filter(|at| *at <= items.len())?, value)
        }
        ("replace", Json::Array(items)) => *items.get_mut(key.parse::<usize>().ok()?)? = value,
        ("remove", Json::Array(items)) => {
            drop(items.remove(key.parse().ok().filter(|at| *at < items.len())?))
        }
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn listed(kind: &str, patch: Json) -> Patches {
        let entries =
            json!({"patches": [{"target": "kubeletconfiguration", "type": kind, "patch": patch}]});
        Patches::default().with_listed(&entries.to_string())
    }

    #[test]
    fn the_file_gets_the_settings_and_patches_and_keeps_its_own() {
        let stored = json!({"maxPods": 110, "clusterDNS": ["a"], "evictionHard": {"memory": "1"}});
        let live = merge::overlay("", &stored, &json!({"own": 1, "maxPods": 50}));
        let (none, append) =
            (Patches::default(), json!([{"op": "add", "path": "/clusterDNS/-", "value": "b"}]));
        for (wanted, patches, expected) in [
            (json!({}), &none, vec![]),
            (json!({"maxPods": 110}), &none, vec!["maxPods: 50 -> 110"]),
            (
                json!({"evictionHard": {"disk": "2"}}),
                &none,
                vec!["evictionHard.disk: (unset) -> 2"],
            ),
            (
                json!({"maxPods": 60}),
                &listed("merge", json!({"maxPods": 70})),
                vec!["maxPods: 50 -> 70"],
            ),
            (json!({}), &listed("json", append), vec![r#"clusterDNS: ["a"] -> ["a","b"]"#]),
        ] {
            let first = desired(&live, &stored, &wanted, &none, patches).unwrap();
            assert_eq!(merge::changes(&live, &first), expected);
            assert_eq!(desired(&first, &stored, &wanted, patches, patches).unwrap(), first);
        }
    }

    #[test]
    fn what_a_patch_no_longer_sets_goes_back() {
        let (before, after) =
            (listed("merge", json!({"a": 2, "b": 2})), listed("merge", json!({"b": 2})));
        let merged =
            desired(&json!({"a": 2, "b": 2}), &json!({"a": 1}), &Json::Null, &before, &after);
        assert_eq!(merged.unwrap(), json!({"a": 1, "b": 2}));
    }
}
