//! Bringing a live cluster to the inventory's settings, and leaving alone what it does not mention.
//!
//! Each file on a node is changed by a three-way merge. muster works out what kubeadm would write
//! with the stored settings and with the wanted ones, and makes only that difference to the file as
//! it is. So an edit that a site made by hand stays, unless the inventory says otherwise.

pub mod api_files;
pub mod cluster;
pub mod kubelet;
pub mod manifests;
pub mod merge;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::api::Kubectl;
use crate::api::objects::ConfigMap;
use crate::module::Result;
use crate::observe::{Configuration, document};

const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

/// What the inventory says. A null in it takes a field away.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wanted {
    /// Parts of a `ClusterConfiguration`. A later one wins.
    pub cluster: Vec<Json>,
    /// Fields of the `KubeletConfiguration`.
    pub kubelet: Json,
    /// Fields of the `KubeProxyConfiguration`.
    pub proxy: Json,
}

impl Wanted {
    /// Anything but a mapping would be passed over.
    pub fn check(&self) -> Result<()> {
        let of_cluster = self.cluster.iter().map(|part| ("kube_cluster_config", part));
        let mut all = of_cluster
            .chain([("kube_kubelet_config", &self.kubelet), ("kube_proxy_config", &self.proxy)]);
        match all.find(|(_, fields)| !fields.is_object() && !fields.is_null()) {
            Some((name, _)) => {
                Err(crate::module::Failure::new(format!("{name} must be a mapping")))
            }
            None => Ok(()),
        }
    }

    /// `HOST:PORT` of the API, if the inventory names it.
    pub fn endpoint(&self) -> Option<&str> {
        self.cluster.iter().rev().find_map(|part| document::string(&part["controlPlaneEndpoint"]))
    }
}

/// What the cluster's ConfigMaps hold.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stored {
    pub cluster: Configuration,
    pub kubelet: Json,
}

impl Stored {
    pub fn observe(kubectl: &Kubectl) -> Result<Self> {
        let kubelet = stored_text(kubectl, "kubelet-config", "kubelet")?.unwrap_or_default();
        Ok(Self { cluster: Configuration::observe(kubectl)?, kubelet: document::parse(&kubelet) })
    }
}

/// One key of a ConfigMap in kube-system.
pub fn stored_text(kubectl: &Kubectl, name: &str, key: &str) -> Result<Option<String>> {
    let map: Option<ConfigMap> = kubectl.get_optional(&format!("{CONFIG_MAPS}/{name}"))?;
    Ok(map.and_then(|mut map| map.data.remove(key)))
}
