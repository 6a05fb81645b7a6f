//! The API objects that kubeadm rewrites in an upgrade.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::FORMAT;
use crate::api::Kubectl;
use crate::api::objects::NodeObject;
use crate::module::{Failure, Node, Result};

const MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const APPS: &str = "/apis/apps/v1/namespaces/kube-system";
/// kubeadm 1.34 removes it, and earlier ones fail without it.
const SOCKET: &str = "kubeadm.alpha.kubernetes.io/cri-socket";

/// The part of one object that kubeadm writes.
#[derive(Serialize, Deserialize)]
pub struct Part {
    pub path: String,
    pointer: String,
    value: Json,
}

#[derive(Serialize, Deserialize)]
pub struct Objects {
    format: u32,
    parts: Vec<Part>,
    /// Each node's runtime socket.
    sockets: Vec<(String, String)>,
}

pub enum Change {
    Part(Part),
    Socket(String, String),
}

impl Objects {
    /// Of `coredns` or `kube-proxy`. The ConfigMap comes first, so that no new pod reads the wrong one.
    pub fn of_addon(kubectl: &Kubectl, name: &str) -> Result<Self> {
        let kind = if name == "coredns" { "deployments" } else { "daemonsets" };
        let mut objects = Self { format: FORMAT, parts: Vec::new(), sockets: Vec::new() };
        objects.add(kubectl, format!("{MAPS}/{name}"), "/data")?;
        objects.add(kubectl, format!("{APPS}/{kind}/{name}"), "/spec/template")?;
        Ok(objects)
    }

    pub fn of_cluster(kubectl: &Kubectl, unused_addons: &[String]) -> Result<Self> {
        let nodes =
            kubectl.list::<NodeObject>("/api/v1/nodes")?.into_iter().map(|node| node.metadata);
        let sockets =
            nodes.filter_map(|node| Some((node.name.clone(), node.annotation(SOCKET)?.to_owned())));
        let mut objects = Self { format: FORMAT, parts: Vec::new(), sockets: sockets.collect() };
        for name in ["kubeadm-config", "kubelet-config"] {
            objects.add(kubectl, format!("{MAPS}/{name}"), "/data")?;
        }
        for addon in ["kube-proxy", "coredns"] {
            if unused_addons.iter().all(|unused| unused != addon) {
                objects.parts.extend(Self::of_addon(kubectl, addon)?.parts);
            }
        }
        Ok(objects)
    }

    fn add(&mut self, kubectl: &Kubectl, path: String, pointer: &str) -> Result<()> {
        let value = read_part(kubectl, &path, pointer)?;
        self.parts.extend(value.map(|value| Part { path, pointer: pointer.into(), value }));
        Ok(())
    }

    pub fn write(&self, node: &Node, path: &Path) -> Result<()> {
        let text =
            serde_json::to_vec_pretty(self).map_err(|error| Failure::at("write", path, error))?;
        super::write_private(node, path, &text)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read(path).map_err(|error| Failure::at("read", path, error))?;
        match serde_json::from_slice::<Self>(&text)
            .map_err(|error| Failure::at("read", path, error))?
        {
            objects if objects.format == FORMAT => Ok(objects),
            _ => Err(Failure::at("read", path, "a newer muster wrote it")),
        }
    }

    /// The document under one key of a saved ConfigMap; null if there is none.
    pub fn document(&self, map: &str, key: &str) -> Json {
        let part = self.parts.iter().find(|part| part.path == format!("{MAPS}/{map}"));
        let text = part.and_then(|part| part.value[key].as_str());
        crate::observe::document::parse(text.unwrap_or_default())
    }

    /// What differs in the cluster now. An object that has been deleted stays deleted.
    pub fn changes(self, kubectl: &Kubectl) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for part in self.parts {
            if read_part(kubectl, &part.path, &part.pointer)?
                .is_some_and(|present| present != part.value)
            {
                changes.push(Change::Part(part));
            }
        }
        let nodes = kubectl.list::<NodeObject>("/api/v1/nodes")?;
        let lacks = |name: &str| {
            nodes.iter().any(|node| {
                node.metadata.name == name && node.metadata.annotation(SOCKET).is_none()
            })
        };
        let sockets = self.sockets.into_iter().filter(|(name, _)| lacks(name));
        changes.extend(sockets.map(|(name, socket)| Change::Socket(name, socket)));
        Ok(changes)
    }
}

/// Without a null that some releases print and others leave out.
fn read_part(kubectl: &Kubectl, path: &str, pointer: &str) -> Result<Option<Json>> {
    let object: Option<Json> = kubectl.get_optional(path)?;
    let mut part = object.and_then(|mut object| object.pointer_mut(pointer).map(Json::take));
    let metadata = part.as_mut().and_then(|part| part.get_mut("metadata")?.as_object_mut());
    metadata.map(|metadata| metadata.remove("creationTimestamp"));
    Ok(part)
}

impl Change {
    pub fn apply(self, kubectl: &Kubectl) -> Result<()> {
        match self {
            Self::Socket(name, socket) => kubectl.patch(
                &format!("node/{name}"),
                &json!({"metadata": {"annotations": {SOCKET: socket}}}),
            ),
            Self::Part(Part { path, pointer, value }) => {
                let object = path.split("/kube-system/").last().unwrap_or_default();
                kubectl.set(object, &pointer, &value)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read() {
        let sample =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/samples/backup/objects-1.json");
        let objects = Objects::read(sample.as_ref()).unwrap();
        assert_eq!(
            (objects.parts[0].pointer.as_str(), objects.sockets[0].0.as_str()),
            ("/data", "cp1")
        );
    }
}
