//! The state file: what `preflight.yml` saw of a cluster, for `muster bundle create --state`.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::rules::preflight::{ApiState, Preflight};
use crate::rules::{dns, upgrade};
use crate::version::Version;

pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct State {
    /// Always [`FORMAT`].
    pub format: u32,
    /// That of the oldest kubelet or API server, if any is known.
    pub version: Option<Version>,
    /// The versions that the upgrade had still to go through.
    #[serde(default)]
    pub steps: Vec<Version>,
    /// kubeadm's `ClusterConfiguration`.
    pub configuration: Map<String, Json>,
    /// Which of `coredns` and `kube-proxy` kubeadm does not deploy.
    #[serde(default)]
    pub unused_addons: Vec<String>,
    /// The pod network, if muster installed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<crate::network::Installed>,
    /// Every node of the cluster, whether it was in the run or not.
    pub hosts: Vec<NodeState>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeState {
    /// In the inventory; or in the cluster, for a node that was not looked at.
    pub name: String,
    /// As release sites spell it.
    pub architecture: String,
    /// The version that the node reports.
    pub kubelet: Option<Version>,
}

impl State {
    pub fn new(
        preflight: &Preflight,
        live: &ApiState,
        target: Version,
        steps: Vec<Version>,
    ) -> Self {
        let cluster = &live.cluster;
        let kubelets = cluster.nodes.iter().filter_map(|node| node.kubelet);
        // Of two hosts that are the same node, the first names it.
        let last_first = preflight.hosts.iter().chain(preflight.others).rev();
        let seen: HashMap<_, _> = last_first.map(|host| (&host.node_name, host)).collect();
        let hosts = cluster.nodes.iter().map(|node| {
            let host = seen.get(&node.name);
            NodeState {
                name: host.map_or(&node.name, |host| &host.name).clone(),
                architecture: node.architecture.clone(),
                kubelet: node.kubelet,
            }
        });
        let unused_addons = dns::unused_addons(&live.dns, cluster, preflight.dns_manager, target);
        Self {
            format: FORMAT,
            version: kubelets
                .chain(upgrade::control_plane_versions(preflight.hosts, cluster))
                .min(),
            steps,
            configuration: cluster.configuration.0.as_object().cloned().unwrap_or_default(),
            unused_addons: unused_addons.into_iter().map(String::from).collect(),
            network: live.network.clone(),
            hosts: hosts.collect(),
        }
    }

    pub fn architecture_of(&self, host: &str) -> Option<&str> {
        Some(&self.hosts.iter().find(|seen| seen.name == host)?.architecture)
    }

    /// The version at which a new machine would join.
    pub fn joining_version(&self) -> Option<Version> {
        let configured = self.configuration.get("kubernetesVersion").and_then(Json::as_str);
        configured.and_then(Version::find_in).or(self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;
    use crate::rules::fixtures::{Site, version};

    const FORMAT_1: &str = include_str!("../../../../tests/samples/bundle/state-1-whole.json");

    #[test]
    fn format_1_is_written_and_read_as_it_was_released() {
        let mut site = Site::at("1.33.4");
        site.set_kubelet(2, "1.32.3");
        site.hosts.truncate(2);
        for node in &mut site.cluster.nodes {
            node.architecture = "amd64".into();
        }
        let plan = samples::upgrade(site, &[version("1.34.3")], "1");
        let written = |state: &State| serde_json::to_string_pretty(state).unwrap() + "\n";
        assert_eq!(written(&plan.course.unwrap().state), FORMAT_1);
        assert_eq!(written(&serde_json::from_str(FORMAT_1).unwrap()), FORMAT_1);
    }
}
