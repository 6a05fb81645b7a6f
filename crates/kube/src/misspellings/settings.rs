//! Misspelt settings. The right names are those of the embedded roles' argument specs.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::groups::GROUPS;
use super::{Misspelling, OWN_NAMES, meant};
use crate::diagnostic::{Diagnostic, Result};
use crate::loader::{Definition, Layer, Loader};
use crate::playbook::{Play, embedded};
use crate::value::{Map, Value};
use crate::vars::{Layers, Variables};
use crate::yaml;

/// In a spec: a cluster that is founded without this setting cannot be put right afterwards.
const PERMANENT: &str = "muster_permanent";
/// In the spec of a mapping with any keys: the keys, at any depth, of which that is true.
const PERMANENT_KEYS: &str = "muster_permanent_keys";
/// In a spec: other installers' variables whose names are close to this one.
const LOOKALIKES: &str = "muster_lookalikes";
/// The playbooks put every node in this group, as kubespray's do.
const CLUSTER_GROUP: &str = "k8s_cluster";

/// Where the site sets variables for the nodes, each layer once. What cannot be read is left out:
/// the run or the check reports that when it comes to it.
pub fn site_layers(plays: &[&Play], variables: &Variables) -> Layers {
    let mut layers = vec![variables.extra().clone()];
    for play in plays {
        layers.extend(play.layers.vars.iter().cloned());
        for name in play.layers.vars_files.iter().flat_map(|entry| &entry.alternatives) {
            let Value::Str(name) = name else { continue };
            let places = [play.folder.join("vars").join(&**name), play.folder.join(&**name)];
            let file = places.iter().find(|place| place.is_file());
            layers.extend(file.and_then(|file| variables.layer_file(file).ok()));
        }
    }
    let inventory = variables.inventory();
    let groups = inventory.groups();
    for group in GROUPS.into_iter().filter(|group| groups.get(group).is_some()) {
        for host in inventory.select(group).unwrap_or_default() {
            let of_host = inventory.host_layers(&host).ok().flatten().unwrap_or_default();
            layers.extend(of_host.iter().cloned());
        }
    }
    layers.extend(inventory.group_vars(&CLUSTER_GROUP.into()).unwrap_or_default());
    let mut seen = HashSet::new();
    layers.retain(|layer| seen.insert(Arc::as_ptr(layer)));
    layers
}

pub fn own_names(layers: &[Arc<Layer>]) -> HashSet<String> {
    let lists = layers.iter().filter_map(|layer| layer.get(OWN_NAMES));
    let entries = lists.flat_map(|list| list.value.one_or_many()).filter_map(Value::as_str);
    entries.flat_map(|entry| entry.split(',')).map(|name| name.trim().to_owned()).collect()
}

/// One for each name, however often it is set.
pub fn misspelt(layers: &[Arc<Layer>], loader: &Loader) -> Result<Vec<Misspelling>> {
    let specs = specs()?;
    let settings = Vec::from_iter(specs.named().map(|(name, _)| name));
    let lookalikes = specs.iter().filter_map(|(_, spec)| spec.get(LOOKALIKES));
    let lookalikes: HashSet<_> =
        lookalikes.flat_map(Value::one_or_many).filter_map(Value::as_str).collect();
    let (mut found, mut judged) = (IndexMap::new(), HashSet::new());
    for (name, definition) in layers.iter().flat_map(|layer| layer.iter()) {
        if let Some(keys) = specs.get(name).and_then(|spec| spec.get(PERMANENT_KEYS)) {
            for (path, key) in misspelt_keys(&definition.value, keys) {
                let misspelling = of_key(name, definition, &path, &key, loader);
                found.entry(misspelling.problem.message.clone()).or_insert(misspelling);
            }
        } else if judged.insert(name)
            && !lookalikes.contains(name.as_str())
            && let Some(setting) = meant(name, &settings)
        {
            let message = format!("{name} is not a setting of the cluster playbooks");
            let permanent = specs.get(&setting).and_then(|spec| spec.get(PERMANENT));
            let misspelling = Misspelling {
                written: name.to_string(),
                problem: Diagnostic {
                    position: definition.position.clone(),
                    ..Diagnostic::new(&message)
                },
                meant: setting,
                is_permanent: permanent.is_some_and(Value::is_truthy),
            };
            found.insert(message, misspelling);
        }
    }
    Ok(found.into_values().collect())
}

/// The spec of every setting, by its name.
fn specs() -> Result<Map> {
    let mut specs = Map::new();
    for (path, content) in embedded::files() {
        if path.starts_with("roles/") && path.ends_with("/meta/argument_specs.yml") {
            let file = yaml::parse(&String::from_utf8_lossy(content), Path::new(path))?.to_value();
            let entry_points = file.get("argument_specs").and_then(Value::as_map);
            for (_, entry_point) in entry_points.into_iter().flatten() {
                specs.extend(
                    entry_point.get("options").and_then(Value::as_map).into_iter().flatten(),
                );
            }
        }
    }
    Ok(specs)
}

/// The way to each key of `value` that is nearly one of `known`, and that one.
fn misspelt_keys(value: &Value, known: &Value) -> Vec<(Vec<Value>, String)> {
    let (Some(value), Some(known)) = (value.as_map(), known.as_map()) else { return Vec::new() };
    let known_keys = Vec::from_iter(known.named().map(|(key, _)| key));
    let mut found = Vec::new();
    for (key, inner) in value.named() {
        found.extend(meant(key, &known_keys).map(|near| (vec![key.into()], near)));
        for (path, near) in known.get(key).map(|it| misspelt_keys(inner, it)).unwrap_or_default() {
            found.push(([vec![key.into()], path].concat(), near));
        }
    }
    found
}

fn of_key(
    setting: &str,
    definition: &Definition,
    path: &[Value],
    key: &str,
    loader: &Loader,
) -> Misspelling {
    let written = Vec::from_iter(path.iter().map(Value::to_string)).join(".");
    let message = format!("kubeadm has no field {written}, which {setting} sets");
    let position = definition.position.as_ref().map(|it| loader.place_within(it, path));
    Misspelling {
        written,
        problem: Diagnostic { position, ..Diagnostic::new(message) },
        meant: key.to_owned(),
        is_permanent: true,
    }
}
