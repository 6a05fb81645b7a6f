//! The groups of modules that `module_defaults` names as `group/…`.

use std::collections::HashSet;

use super::collection::split_qualified;
use super::{Project, Resolved};
use crate::action::Catalog;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::value::{Position, Value};

/// The groups that Ansible still knows by a short name, and the collections that now define them.
const SHORT_NAMES: [(&str, &[&str]); 10] = [
    ("acme", &["community.crypto"]),
    ("aws", &["amazon.aws", "community.aws"]),
    ("azure", &["azure.azcollection"]),
    ("cpm", &["wti.remote"]),
    ("docker", &["community.general", "community.docker"]),
    ("gcp", &["google.cloud"]),
    (
        "k8s",
        &[
            "community.kubernetes",
            "community.general",
            "community.kubevirt",
            "community.okd",
            "kubernetes.core",
        ],
    ),
    ("os", &["openstack.cloud"]),
    ("ovirt", &["ovirt.ovirt", "community.general"]),
    ("vmware", &["community.vmware"]),
];

impl Project {
    pub fn is_in_group(&self, module: &Resolved, group: &str, position: &Position) -> Result<bool> {
        let short = group.trim_start_matches("ansible.builtin.");
        let mut waiting = match SHORT_NAMES.iter().find(|(name, _)| *name == short) {
            Some((_, homes)) => homes.iter().map(|home| format!("{home}.{short}")).collect(),
            None => vec![group.to_owned()],
        };
        let (mut seen, mut exists) = (HashSet::new(), false);
        while let Some(name) = waiting.pop() {
            let Some((collection, own_name)) = split_qualified(&name) else { continue };
            let Some(entries) = self.group_entries(collection, own_name)? else { continue };
            if !seen.insert(name.clone()) {
                continue;
            }
            exists = true;
            let in_full = |entry: &Value| match entry.to_string() {
                written if split_qualified(&written).is_some() => written,
                written => format!("{collection}.{written}"),
            };
            for entry in entries.one_or_many() {
                match entry.get("metadata") {
                    Some(metadata) => {
                        let others = metadata.get("extend_group").map(Value::one_or_many);
                        waiting.extend(others.unwrap_or_default().iter().map(in_full));
                    }
                    None if is_member(self.catalog, module, &in_full(entry)) => return Ok(true),
                    None => {}
                }
            }
        }
        if !exists {
            let message = format!("no installed collection has the action group '{group}'");
            diagnostic::warn(Diagnostic::new(message).at(position));
        }
        Ok(false)
    }

    fn group_entries(&self, collection: &str, group: &str) -> Result<Option<Value>> {
        let file = self.collection_folder(collection).map(|it| it.join("meta/runtime.yml"));
        let Some(file) = file.filter(|file| file.is_file()) else { return Ok(None) };
        let runtime = self.variables.loader.yaml(&file)?;
        Ok(runtime.get("action_groups").and_then(|all| all.get(group)).map(|it| it.to_value()))
    }
}

/// Ansible sends a short name such as `k8s` on to the collection that took the module over.
fn is_member(catalog: &Catalog, module: &Resolved, member: &str) -> bool {
    let is_bridged = module.is_bridged();
    module.is_named(catalog, member)
        || (is_bridged && split_qualified(member).is_some_and(|(_, short)| short == &*module.name))
}
