//! A pod network's release as an entry of `kube_addons`.

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Installed, Plugin, releases};
use crate::module::{Failure, Result};
use crate::settings::merge;
use crate::version::{major_minor, numbers};

/// What the inventory says: the variable `kube_network`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Any other name than those of [`Plugin`] asks for none of them.
    pub plugin: String,
    version: Option<String>,
    url: Option<String>,
    #[serde(default)]
    values: Json,
}

/// The pod subnet of each family.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Subnets {
    pub plugin: Plugin,
    pub ipv4: String,
    pub ipv6: Option<String>,
}

impl Settings {
    /// The release that the inventory holds the network at, if any.
    pub fn pinned(&self) -> Result<Option<&str>> {
        match self.version.as_deref().filter(|version| !version.is_empty()) {
            Some(version) if numbers(version).is_none() => Err(Failure::new(format!(
                "kube_network_version needs all three numbers, as in 3.31.7; it is {version:?}"
            ))),
            version => Ok(version.map(|version| version.trim_start_matches('v'))),
        }
    }

    pub fn for_new_cluster(&self, plugin: Plugin, minor: u32) -> Result<&str> {
        self.pinned()?.or(releases::for_new_cluster(plugin, minor)).ok_or_else(|| {
            let name = plugin.name();
            Failure::new(format!("muster knows no {name} for 1.{minor}; set kube_network_version"))
        })
    }

    pub fn addon(&self, release: &Installed, pod_subnets: &str) -> Result<Json> {
        let Installed { plugin, version, first_version, .. } = release;
        let (name, subnets) = (plugin.name(), pod_subnets.split(',').map(str::trim));
        let (ipv6, ipv4): (Vec<_>, Vec<_>) = subnets.partition(|subnet| subnet.contains(':'));
        let Some(ipv4) = ipv4.first().filter(|subnet| !subnet.is_empty()) else {
            return Err(Failure::new(format!(
                "muster sets {name} up for IPv4 or dual stack, and the pod subnet is {pod_subnets:?}. \
                 Set kube_network_plugin to `none`, and bring the network in kube_addons"
            )));
        };
        let own = self.url.as_deref().filter(|url| !url.is_empty());
        let site = |usual| own.unwrap_or(usual).trim_end_matches('/');
        let manifest = match plugin {
            Plugin::Calico => {
                let site = site("https://raw.githubusercontent.com/projectcalico/calico");
                format!("{site}/v{version}/manifests/calico-vxlan.yaml")
            }
            Plugin::Flannel => {
                let site = site("https://github.com/flannel-io/flannel/releases/download");
                format!("{site}/v{version}/kube-flannel.yml")
            }
            Plugin::Cilium => {
                let chart = format!("{}/cilium-{version}.tgz", site("https://helm.cilium.io"));
                let values = self.cilium_values(first_version, !ipv6.is_empty());
                return Ok(
                    json!({"name": name, "chart": chart, "namespace": "kube-system", "values": values}),
                );
            }
        };
        if self.values.as_object().is_some_and(|values| !values.is_empty()) {
            return Err(Failure::new(format!(
                "kube_network_values is for cilium's chart, not {name}"
            )));
        }
        let subnets = json!({"plugin": plugin, "ipv4": ipv4, "ipv6": ipv6.first()});
        Ok(json!({"name": name, "manifest": manifest, "subnets": subnets}))
    }

    fn cilium_values(&self, first_version: &str, has_ipv6: bool) -> Json {
        let (major, minor) = major_minor(first_version).unwrap_or_default();
        let values = json!({
            // Each node's subnet is then the one that kubeadm's cluster gives it.
            "ipam": {"mode": "kubernetes"},
            "ipv6": {"enabled": has_ipv6},
            // The second would never start on a cluster of one node.
            "operator": {"replicas": 1},
            "upgradeCompatibility": format!("{major}.{minor}"),
        });
        if self.values.is_object() { merge::overlay("", &values, &self.values) } else { values }
    }
}
