//! The files in kubeadm's folder of patches.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value as Json;
use tempfile::TempDir;

use super::observe::{document, text};
use super::program;
use crate::module::{Failure, Report, Result};
use crate::yaml::documents_as_json;

/// By name, which gives the target, the type and the order.
#[derive(Clone, Debug, Default)]
pub struct Patches(BTreeMap<String, String>);

impl Patches {
    /// A folder that is not there is empty: kubespray names one, and makes it only for a patch.
    pub fn read(folder: Option<&Path>) -> Self {
        let files = folder.into_iter().flat_map(text::paths_in).filter(|path| path.is_file());
        let named =
            files.filter_map(|path| Some((path.file_name()?.to_str()?.into(), text::read(&path))));
        Self(named.collect())
    }

    /// As the folder will be once the role `muster_patches` has written the inventory's. `listed` is
    /// YAML whose `patches` are those of `kubeadm_patches`.
    #[must_use]
    pub fn with_listed(mut self, listed: &str) -> Self {
        let listed = document::parse(listed);
        let entries = document::items(&listed["patches"]);
        if !entries.is_empty() {
            self.0.retain(|name, _| !is_numbered(name));
        }
        for (number, entry) in (1..).zip(entries) {
            let target = document::plain(&entry["target"]);
            let kind = document::string(&entry["type"]).unwrap_or("strategic");
            if !format!("{target}{kind}").contains('/') {
                self.0
                    .insert(format!("{target}{number:03}+{kind}.json"), entry["patch"].to_string());
            }
        }
        self
    }

    /// Those that the site keeps in the folder itself.
    #[must_use]
    pub fn without_listed(&self) -> Self {
        let mut own = self.clone();
        own.0.retain(|name, _| !is_numbered(name));
        own
    }

    /// Each patch of the kubelet's configuration, in order, with its file's name.
    pub fn of_kubelet(&self) -> Vec<(&str, Json)> {
        self.of_target("kubeletconfiguration")
    }

    pub fn of_target(&self, target: &str) -> Vec<(&str, Json)> {
        let files = self.0.iter().filter(|(name, _)| name.starts_with(target));
        let patches = files.flat_map(|(name, text)| {
            documents_as_json(text).into_iter().flatten().map(|patch| (name.as_str(), patch))
        });
        patches.filter(|(_, patch)| !patch.is_null()).collect()
    }

    /// A strategic merge patch that comes after all the others.
    pub fn add_last(&mut self, target: &str, patch: &Json) {
        self.0.insert(format!("{target}~muster+strategic.json"), patch.to_string());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> String {
        self.0.values().map(String::as_str).collect()
    }

    /// What they set in the kubelet's configuration, by path.
    pub fn kubelet_settings(&self) -> BTreeMap<String, String> {
        let mut settings = BTreeMap::new();
        for (_, patch) in self.of_kubelet() {
            settings.extend(document::settings(&patch));
            settings.extend(document::items(&patch).iter().filter_map(|operation| {
                let path = operation["path"].as_str()?.trim_start_matches('/');
                Some((path.to_owned(), document::plain(operation.get("value")?)))
            }));
        }
        settings
    }

    /// In a folder of their own, for as long as that is held.
    pub fn write(&self) -> Result<TempDir> {
        let folder = program::scratch_folder()?;
        for (name, content) in &self.0 {
            let path = folder.path().join(name);
            fs::write(&path, content).map_err(|error| Failure::at("write", &path, error))?;
        }
        Ok(folder)
    }
}

/// As muster and kubespray name the patches that they write: `etcd0+merge.yaml`.
fn is_numbered(name: &str) -> bool {
    name.split_once('+').is_some_and(|(start, _)| {
        let target = start.trim_end_matches(|letter: char| letter.is_ascii_digit());
        target != start
            && (["kubeletconfiguration", "corednsdeployment"].contains(&target)
                || is_static_pod(target))
    })
}

fn is_static_pod(name: &str) -> bool {
    super::static_pods::all().any(|component| component == name)
}

pub fn warn_of_missing(folder: &Path, report: &mut Report) {
    report.warn(format!(
        "there is no folder {}, so kubeadm gets no patches from it",
        folder.display()
    ));
}

/// Takes `patches` out of an `InitConfiguration` or a `JoinConfiguration` if its folder is missing,
/// on which kubeadm would fail.
pub fn drop_missing_folder(document: &mut Json, report: &mut Report) {
    let folder = document::string(&document["patches"]["directory"]).map(Path::new);
    if let Some(folder) = folder.filter(|folder| !folder.exists()) {
        warn_of_missing(folder, report);
        document.as_object_mut().map(|fields| fields.remove("patches"));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_inventorys_patches_replace_the_numbered_files_alone() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["etcd0+merge.yaml", "etcd+merge.yaml", "etcd-site1+json.json"] {
            fs::write(folder.path().join(name), "{}").unwrap();
        }
        let names = |listed| {
            let mut patches = Patches::read(Some(folder.path())).with_listed(listed);
            patches.add_last("etcd", &json!({}));
            patches.0.into_keys().collect::<Vec<_>>().join(" ")
        };
        let (first, last) = ("etcd+merge.yaml etcd-site1+json.json", "etcd~muster+strategic.json");
        assert_eq!(names("patches: []"), format!("{first} etcd0+merge.yaml {last}"));
        assert_eq!(
            names("patches: [{target: etcd, patch: {}}]"),
            format!("{first} etcd001+strategic.json {last}")
        );
    }

    #[test]
    fn a_missing_folder_is_not_given_to_kubeadm() {
        for (folder, is_given) in [("/", true), ("/dev/null/patches", false)] {
            let mut document = json!({"patches": {"directory": folder}});
            drop_missing_folder(&mut document, &mut Report::new());
            assert_eq!(document.get("patches").is_some(), is_given);
            assert!(is_given || Patches::read(Some(folder.as_ref())).is_empty());
        }
    }

    #[test]
    fn the_kubelets_settings_are_read_from_either_kind_of_patch() {
        let listed = "patches: [{target: kubeletconfiguration, patch: {a: x, b: x}}, {target: etcd, patch: {c: x}}, \
                      {target: kubeletconfiguration, type: json, patch: [{op: add, path: /b, value: false}]}]";
        let found = Patches::default().with_listed(listed).kubelet_settings();
        assert_eq!(json!(found), json!({"a": "x", "b": "false"}));
    }
}
