//! The static pods' manifests as the inventory wants them.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{cluster, merge};
use crate::module::{Node, Result};
use crate::observe::{COMPONENT_SETTINGS, Configuration, Host, Manifest, document};
use crate::patches::Patches;
use crate::site_edits::render::Kubeadm;
use crate::{kubeadm, static_pods};

/// A pod whose own container's words are a list of names and values, so that each merges by itself.
#[derive(Clone, PartialEq)]
pub struct Pod {
    json: Json,
    container: usize,
}

impl Pod {
    pub fn of(manifest: &Manifest) -> Self {
        let word = |word: &str| match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some((name, value)) => json!({"name": name, "value": value}),
            None => json!({"name": word}),
        };
        let mut pod = Self { json: manifest.pod.clone(), container: manifest.container_index() };
        if let Some(container) = pod.own_container().and_then(Json::as_object_mut) {
            container.insert("command".into(), manifest.words().map(word).collect());
            container.remove("args");
        }
        pod
    }

    fn own_container(&mut self) -> Option<&mut Json> {
        self.json.pointer_mut(&format!("/spec/containers/{}", self.container))
    }

    fn command(&self) -> &Json {
        &self.json["spec"]["containers"][self.container]["command"]
    }

    pub fn flag(&self, name: &str) -> Option<&Json> {
        let mut words = document::items(self.command()).iter();
        words.rfind(|word| word["name"] == format!("--{name}")).map(|word| &word["value"])
    }

    fn carry(&mut self, before: &Self, after: &Self) {
        self.json = merge::carry("", &self.json, &before.json, &after.json);
    }

    /// Gives these flags the values that they have in `model`, or takes them away.
    fn copy_flags(&mut self, names: &[String], model: &Self) {
        let mut flags = Vec::new();
        for name in names.iter().map(|name| format!("--{name}")) {
            let words = document::items(model.command()).iter();
            let own: Vec<_> = words.filter(|word| word["name"] == name).cloned().collect();
            flags.extend(if own.is_empty() {
                vec![json!({"name": name, "value": null})]
            } else {
                own
            });
        }
        let command = merge::overlay("command", self.command(), &flags.into());
        if let Some(container) = self.own_container() {
            container["command"] = command;
        }
    }

    /// Has the kubelet start the pod anew, as it must when a file that the pod reads has changed.
    pub fn note_restart(&mut self, stamp: &str) {
        self.json["metadata"]["annotations"]["muster/restarted"] = stamp.into();
    }

    pub fn changes_since(&self, live: &Self) -> Vec<String> {
        let own = &self.json["spec"]["containers"][self.container]["name"];
        let own = format!("spec.containers[{}].", document::plain(own));
        let short = |line: String| {
            let line = line.strip_prefix(&own).unwrap_or(&line);
            let flag = line.strip_prefix("command[");
            flag.map_or(line.to_owned(), |flag| flag.replacen(']', "", 1))
        };
        merge::changes(&live.json, &self.json).into_iter().map(short).collect()
    }

    pub fn text(&self) -> Result<String> {
        let word = |word: &Json| match word.get("value") {
            Some(value) => format!("{}={}", document::plain(&word["name"]), document::plain(value)),
            None => document::plain(&word["name"]),
        };
        let words: Json = document::items(self.command()).iter().map(word).collect();
        let mut pod = self.clone();
        if let Some(container) = pod.own_container() {
            container["command"] = words;
        }
        document::to_yaml(&pod.json)
    }
}

/// The settings and patches, as they are on the node and as the inventory has them.
pub struct Sources<'a> {
    pub stored: &'a Configuration,
    pub parts: &'a [Json],
    pub present_patches: &'a Patches,
    pub wanted_patches: &'a Patches,
}

/// Each component that this node runs, in the order in which they start: as it is, and as it should be.
pub fn desired(node: &Node, host: &Host, from: &Sources) -> Result<Vec<(&'static str, Pod, Pod)>> {
    let (path, version) = kubeadm::require(host)?;
    let render = |configuration: &Configuration, patches: &Patches| -> Result<BTreeMap<_, _>> {
        let written = Kubeadm { node, path, version }.manifests(host, configuration, patches)?;
        Ok(written.into_iter().map(|(name, manifest)| (name, Pod::of(&manifest))).collect())
    };
    let parts = cluster::for_now(from.parts);
    let earlier = render(from.stored, from.present_patches)?;
    let target = render(&cluster::desired(from.stored, &parts), from.wanted_patches)?;
    // The stored settings may say what a manifest does not, so the inventory's are also applied whole.
    let plain = cluster::unmentioned(from.stored, &parts);
    let plain = render(&plain, &from.wanted_patches.without_listed())?;

    let mut pods = Vec::new();
    for component in static_pods::all() {
        let (Some(live), Some(earlier), Some(plain), Some(target)) = (
            Manifest::read(component),
            earlier.get(component),
            plain.get(component),
            target.get(component),
        ) else {
            continue;
        };
        let live = Pod::of(&live);
        let mut pod = live.clone();
        pod.carry(earlier, target);
        pod.carry(plain, target);
        pod.copy_flags(&mentioned_flags(component, &parts), target);
        pods.push((component, live, pod));
    }
    Ok(pods)
}

fn mentioned_flags(component: &str, parts: &[Json]) -> Vec<String> {
    let places = COMPONENT_SETTINGS.iter().filter(|(name, _)| *name == component);
    let mut names = indexmap::IndexSet::new();
    for (_, pointer) in places {
        for part in parts {
            let flags = Configuration(part.clone()).extra_arguments(pointer);
            names.extend(flags.into_iter().map(|(name, _)| name));
        }
    }
    names.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(words: &str) -> Pod {
        Pod::of(&Manifest::running("image", &Vec::from_iter(words.split(' '))))
    }

    fn words(pod: &Pod) -> String {
        Vec::from_iter(Manifest::parse(pod.text().unwrap()).words()).join(" ")
    }

    #[test]
    fn flags_merge_one_by_one_and_keep_their_spelling() {
        let live = pod("api --v=2 --hand --gates=A=true,B=false --yes=yes");
        let mut merged = live.clone();
        merged.carry(&pod("api --v=2"), &pod("api --v=4 --new=010"));
        assert_eq!(words(&merged), "api --v=4 --hand --gates=A=true,B=false --yes=yes --new=010");
        assert_eq!(merged.changes_since(&live), ["--v: 2 -> 4", "--new: (unset) -> 010"]);
    }

    #[test]
    fn a_mentioned_flag_overrides_an_edit_even_with_kubeadms_default() {
        let mut merged = pod("api --bind=edited --gone=1 --hand=1");
        merged.copy_flags(&["bind".into(), "gone".into()], &pod("api --bind=default"));
        assert_eq!(words(&merged), "api --bind=default --hand=1");
    }
}
