//! Installed collections, for their roles and playbooks.

use std::path::{Path, PathBuf};

use super::Project;

/// Splits `namespace.name.rest` into the collection and the rest.
pub fn split_qualified(name: &str) -> Option<(&str, &str)> {
    let (second_dot, _) = name.match_indices('.').nth(1)?;
    let is_word = |part: &str| {
        !part.is_empty() && part.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    if !name.split('.').all(is_word) {
        return None;
    }
    Some((&name[..second_dot], &name[second_dot + 1..]))
}

/// The collection that a file lies in.
pub fn containing(path: &Path) -> Option<String> {
    let mut parts = path.iter().skip_while(|part| *part != "ansible_collections").skip(1);
    Some(format!("{}.{}", parts.next()?.to_str()?, parts.next()?.to_str()?))
}

impl Project {
    pub fn collection_folder(&self, collection: &str) -> Option<PathBuf> {
        let relative = collection.replace('.', "/");
        let beside: Vec<_> =
            self.bridge().folders().iter().map(|root| root.join("collections")).collect();
        let roots = beside.iter().chain(&self.variables.config.collections_path);
        roots
            .map(|root| {
                if root.ends_with("ansible_collections") {
                    root.join(&relative)
                } else {
                    root.join("ansible_collections").join(&relative)
                }
            })
            .find(|folder| folder.is_dir())
    }

    /// The command that installs a role or collection, if a file of the project asks for it.
    pub(super) fn how_to_install(&self, name: &str) -> Option<String> {
        let places = ["requirements.yml", "collections/requirements.yml", "roles/requirements.yml"];
        let mut folders = self.bridge().folders();
        folders.push(PathBuf::new());
        let mut files = folders.iter().flat_map(|folder| places.map(|place| folder.join(place)));
        let file = files
            .find(|file| std::fs::read_to_string(file).is_ok_and(|text| text.contains(name)))?;
        Some(format!("run: ansible-galaxy install -r {}", file.display()))
    }

    /// The file of a playbook named as `namespace.collection.playbook`.
    pub fn collection_playbook(&self, name: &str) -> Option<PathBuf> {
        let bare = name.strip_suffix(".yml").or(name.strip_suffix(".yaml")).unwrap_or(name);
        let (collection, playbook) = split_qualified(bare)?;
        let stem =
            self.collection_folder(collection)?.join("playbooks").join(playbook.replace('.', "/"));
        ["yml", "yaml"]
            .map(|extension| stem.with_extension(extension))
            .into_iter()
            .find(|path| path.is_file())
    }
}
