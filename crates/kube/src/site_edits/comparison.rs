//! From a manifest and what kubeadm writes in its place, the patch that keeps the site's edits.

use serde_json::{Map, Value as Json, json};

use crate::observe::{Manifest, document};

/// The lists that a strategic merge patch merges, each with the field that names an item.
const MERGE_KEYS: [(&str, &str); 8] = [
    ("containers", "name"),
    ("env", "name"),
    ("hostAliases", "ip"),
    ("imagePullSecrets", "name"),
    ("initContainers", "name"),
    ("ports", "containerPort"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
];

#[derive(Debug, Default)]
pub struct Differences {
    /// A strategic merge patch.
    pub patch: Option<Json>,
    pub kept: Vec<String>,
    pub overridden: Vec<String>,
    pub lost_flags: Vec<String>,
}

/// One place in the three versions of a pod. Null stands for nothing there.
#[derive(Clone, Copy)]
struct Versions<'a> {
    live: &'a Json,
    /// With the cluster's settings and the site's patches.
    configured: &'a Json,
    /// With neither patches, nor extra volumes and variables.
    plain: &'a Json,
}

impl<'a> Versions<'a> {
    fn map(self, part: impl Fn(&'a Json) -> &'a Json) -> Self {
        Self { live: part(self.live), configured: part(self.configured), plain: part(self.plain) }
    }
}

struct Comparison<'a> {
    /// The path of the component's own container.
    own_container: &'a str,
    only_additions: bool,
    found: Differences,
}

impl Differences {
    pub fn of(
        live: &Manifest,
        configured: &Manifest,
        plain: &Manifest,
        only_additions: bool,
    ) -> Self {
        let name = document::plain(&configured.container()["name"]);
        let own_container = &format!("spec.containers[{name}].");
        let mut comparison = Comparison { own_container, only_additions, found: Self::default() };
        let pods = Versions { live: &live.pod, configured: &configured.pod, plain: &plain.pod };
        let patch = if live.pod.is_object() { comparison.of_mapping("", pods) } else { None };
        let lost = live.flags().filter(|flag| configured.flags().all(|written| written != *flag));
        let lost = lost.filter(|_| !only_additions).map(|(name, _)| format!("--{name}"));
        Self { patch, lost_flags: lost.collect(), ..comparison.found }
    }

    pub fn count(&self) -> usize {
        self.kept.len() + self.overridden.len() + self.lost_flags.len()
    }
}

impl Comparison<'_> {
    /// What each release sets for itself, or derives from the component's flags.
    fn is_kubeadms(&self, path: &str) -> bool {
        let Some(field) = path.strip_prefix(self.own_container) else {
            return ["status", "metadata.creationTimestamp"].contains(&path)
                || path.starts_with("metadata.annotations.kubeadm.kubernetes.io/")
                || path == "metadata.annotations.muster/restarted";
        };
        let probed = field.split_once("Probe.httpGet.").map(|(_, part)| part);
        ["image", "command", "args"].contains(&field)
            || probed.is_some_and(|part| ["host", "port", "scheme"].contains(&part))
    }

    /// Elsewhere, something that a manifest lacks may just be younger than the manifest.
    fn may_lack(&self, path: &str) -> bool {
        let field = path.strip_prefix(self.own_container).unwrap_or(path);
        let is_in_item = |list| field.starts_with(list) && !field.ends_with(']');
        field.starts_with("resources")
            || field.split('.').next().is_some_and(|name| name.ends_with("Probe"))
            || ["spec.volumes[", "env[", "volumeMounts["].into_iter().any(is_in_item)
    }

    fn of_value(&mut self, path: &str, at: Versions) -> Option<Json> {
        let is_same =
            at.live == at.configured || (is_nothing(at.live) && is_nothing(at.configured));
        if is_same || self.is_kubeadms(path) {
            return None;
        }
        if at.live.is_object() && at.configured.is_object() {
            return self.of_mapping(&format!("{path}."), at);
        }
        if self.only_additions && !at.configured.is_null() {
            return None;
        }
        let name = path.strip_prefix(self.own_container).or(path.strip_prefix("spec."));
        let name = name.unwrap_or(path).to_owned();
        let is_configured = at.configured != at.plain;
        match (at.live.is_null(), is_configured) {
            // The site has asked for something new.
            (true, true) => None,
            (true, false) if !self.may_lack(path) => {
                self.found.overridden.push(format!("the lack of {name}"));
                None
            }
            (false, true) => {
                self.found.overridden.push(name);
                None
            }
            (_, false) => {
                self.found.kept.push(name);
                Some(at.live.clone())
            }
        }
    }

    fn of_mapping(&mut self, prefix: &str, at: Versions) -> Option<Json> {
        let sides = [at.live, at.configured].into_iter().filter_map(Json::as_object);
        let keys: indexmap::IndexSet<_> = sides.flat_map(Map::keys).collect();
        let mut patch = Map::new();
        for key in keys {
            let (path, at) = (format!("{prefix}{key}"), at.map(|mapping| &mapping[key]));
            let Some((_, id)) = MERGE_KEYS.iter().find(|(list, _)| list == key) else {
                patch.extend(self.of_value(&path, at).map(|part| (key.clone(), part)));
                continue;
            };
            let items = self.of_items(&path, id, at);
            if items.is_empty() {
                continue;
            }
            // Otherwise new items come first, and kubeadm takes the first container for its own.
            if at.configured.is_array() {
                let order = site_items(at.live).map(|item| json!({*id: item[id]}));
                patch.insert(format!("$setElementOrder/{key}"), order.collect());
            }
            patch.insert(key.clone(), items.into());
        }
        if patch.is_empty() { None } else { Some(patch.into()) }
    }

    fn of_items(&mut self, path: &str, id: &str, at: Versions) -> Vec<Json> {
        let sides = [at.live, at.configured].into_iter().flat_map(site_items);
        let mut names: Vec<&Json> = Vec::new();
        for item in sides {
            if !names.contains(&&item[id]) {
                names.push(&item[id]);
            }
        }
        let patches = names.into_iter().filter_map(|name| {
            let named = at
                .map(|list| site_items(list).find(|item| item[id] == *name).unwrap_or(&Json::Null));
            let mut patch = self.of_value(&format!("{path}[{}]", document::plain(name)), named)?;
            patch.as_object_mut()?.insert(id.into(), name.clone());
            Some(patch)
        });
        patches.collect()
    }
}

/// A list's items, without the port that kubeadm derives from the flags.
fn site_items(list: &Json) -> impl Iterator<Item = &Json> {
    document::items(list).iter().filter(|item| item["name"] != "probe-port")
}

fn is_nothing(value: &Json) -> bool {
    value.is_null() || *value == json!({}) || *value == json!([])
}

#[cfg(test)]
mod tests {
    use super::*;

    const WRITTEN: &str = "
metadata: {name: own, creationTimestamp: null, annotations: {kubeadm.kubernetes.io/address: a}}
spec:
  containers:
  - name: own
    image: own:v1
    command: [own, --a=1]
    resources: {requests: {cpu: 250m}}
    livenessProbe: {httpGet: {host: a, path: /livez}, timeoutSeconds: 15}
    volumeMounts: [{name: certs, mountPath: /certs}]
  volumes: [{name: certs, hostPath: {path: /certs}}]
";

    fn manifest(from: &str, to: &str) -> Manifest {
        assert!(WRITTEN.contains(from), "{from}");
        Manifest::parse(WRITTEN.replacen(from, to, 1))
    }

    fn differences(from: &str, to: &str) -> Differences {
        Differences::of(&manifest(from, to), &manifest("", ""), &manifest("", ""), false)
    }

    fn own_container(fields: &Json) -> Json {
        let mut container = fields.clone();
        container["name"] = "own".into();
        json!({"spec": {"$setElementOrder/containers": [{"name": "own"}], "containers": [container]}})
    }

    #[test]
    fn an_edit_becomes_a_patch_of_that_field_alone() {
        for (from, to, name, fields) in [
            ("250m", "1", "resources.requests.cpu", json!({"resources": {"requests": {"cpu": 1}}})),
            (
                "15",
                "60",
                "livenessProbe.timeoutSeconds",
                json!({"livenessProbe": {"timeoutSeconds": 60}}),
            ),
            (
                "    resources: {requests: {cpu: 250m}}\n",
                "",
                "resources",
                json!({"resources": null}),
            ),
            (
                "    image:",
                "    env: [{name: HTTPS_PROXY, value: p}]\n    image:",
                "env[HTTPS_PROXY]",
                json!({"env": [{"name": "HTTPS_PROXY", "value": "p"}]}),
            ),
        ] {
            let found = differences(from, to);
            assert_eq!(found.kept, [name]);
            assert_eq!(found.patch, Some(own_container(&fields)));
        }
    }

    #[test]
    fn a_sidecar_is_kept_whole_and_in_its_place() {
        let found =
            differences("  volumes:", "  - {name: kms, image: 'kms:v9', args: [--x]}\n  volumes:");
        let expected = json!({"spec": {
            "$setElementOrder/containers": [{"name": "own"}, {"name": "kms"}],
            "containers": [{"name": "kms", "image": "kms:v9", "args": ["--x"]}]}});
        assert_eq!((found.patch, found.kept), (Some(expected), vec!["containers[kms]".into()]));
    }

    #[test]
    fn a_volume_of_another_kind_loses_the_first() {
        let patch = differences("hostPath: {path: /certs}", "emptyDir: {medium: Memory}").patch;
        let expected =
            json!([{"emptyDir": {"medium": "Memory"}, "hostPath": null, "name": "certs"}]);
        assert_eq!(patch.unwrap()["spec"]["volumes"], expected);
    }

    #[test]
    fn what_kubeadm_must_write_itself_is_not_kept() {
        for (from, to) in [
            ("own:v1", "own:v0"),
            ("host: a", "host: b"),
            ("address: a", "address: b"),
            (" creationTimestamp: null,", ""),
            ("    image:", "    ports: [{name: probe-port, containerPort: 1}]\n    image:"),
        ] {
            assert_eq!(differences(from, to).count(), 0, "{to}");
        }
        let found = differences("--a=1", "--a=2, --b");
        assert_eq!((found.patch, found.lost_flags), (None, vec!["--a".into(), "--b".into()]));
        let found = differences("    volumeMounts: [{name: certs, mountPath: /certs}]\n", "");
        assert_eq!(found.overridden, ["the lack of volumeMounts[/certs]"]);
    }

    #[test]
    fn the_sites_own_patch_wins_over_an_edit() {
        let (plain, patched) = (manifest("", ""), manifest("250m", "2"));
        assert_eq!(Differences::of(&patched, &patched, &plain, false).count(), 0);
        let found = Differences::of(&manifest("250m", "1"), &patched, &plain, false);
        assert_eq!((found.patch, found.overridden), (None, vec!["resources.requests.cpu".into()]));
    }

    #[test]
    fn against_another_release_only_additions_count() {
        let written = manifest("", "");
        let count =
            |from, to| Differences::of(&manifest(from, to), &written, &written, true).count();
        assert_eq!(
            [count("15", "60"), count("--a=1", "--b"), count("spec:", "spec:\n  x: 1")],
            [0, 0, 1]
        );
    }
}
