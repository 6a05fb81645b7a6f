//! The cluster, as its API server describes it.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::{API_SERVER, COMPONENTS, Configuration, Host, Kubeconfig, address};
use crate::api::objects::{ConfigMap, List, NodeObject, Pod, Workload, is_ready};
use crate::api::{Kubectl, MANAGER};
use crate::module::Result;
use crate::version::Version;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cordon {
    #[default]
    Open,
    Ours,
    Operators,
}

/// A Node object.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ClusterNode {
    pub name: String,
    pub kubelet: Option<Version>,
    pub ready: bool,
    /// What the Ready condition says of itself.
    pub condition: String,
    pub control_plane: bool,
    pub cordon: Cordon,
    /// A taint of the site's or of kubeadm's keeps ordinary pods away.
    pub tainted: bool,
    pub address: Option<String>,
    pub pod_subnet: Option<String>,
    pub system: String,
    pub architecture: String,
    pub runtime: String,
    #[serde(skip)]
    pub boot_id: String,
}

impl ClusterNode {
    pub fn observe(kubectl: &Kubectl, name: &str) -> Result<Self> {
        kubectl.get::<NodeObject>(&format!("/api/v1/nodes/{name}")).map(Self::from)
    }

    pub fn all(kubectl: &Kubectl) -> Result<Vec<Self>> {
        Ok(kubectl.list::<NodeObject>("/api/v1/nodes")?.into_iter().map(Self::from).collect())
    }
}

impl From<NodeObject> for ClusterNode {
    fn from(NodeObject { metadata, spec, status }: NodeObject) -> Self {
        // The API server's record of who set the field cannot go stale, as a mark of ours would
        // when the operator uncordons the node and cordons it again.
        let ours = metadata.managed_fields.iter().any(|entry| {
            entry.manager == MANAGER && entry.fields_v1.spec.contains_key("f:unschedulable")
        });
        let readiness = status.conditions.iter().find(|entry| entry.r#type == "Ready");
        let internal = status.addresses.into_iter().find(|entry| entry.r#type == "InternalIP");
        Self {
            kubelet: Version::find_in(&status.node_info.kubelet_version),
            ready: is_ready(&status.conditions),
            condition: readiness.map_or("it has not reported", |entry| &entry.message).to_owned(),
            control_plane: metadata.label("node-role.kubernetes.io/control-plane").is_some(),
            cordon: match (spec.unschedulable, ours) {
                (false, _) => Cordon::Open,
                (true, true) => Cordon::Ours,
                (true, false) => Cordon::Operators,
            },
            tainted: spec.taints.iter().any(|taint| {
                taint.effect != "PreferNoSchedule" && !taint.key.starts_with("node.kubernetes.io/")
            }),
            address: internal.map(|entry| entry.address),
            pod_subnet: spec.pod_cidr,
            name: metadata.name,
            boot_id: status.node_info.boot_id,
            system: status.node_info.os_image,
            architecture: status.node_info.architecture,
            runtime: status.node_info.container_runtime_version,
        }
    }
}

/// The nodes that are none of these hosts.
pub fn nodes_left_out<'a, 'b>(
    nodes: &'a [ClusterNode],
    hosts: impl IntoIterator<Item = &'b Host>,
) -> impl Iterator<Item = &'a ClusterNode> {
    let names: HashSet<_> = hosts.into_iter().map(|host| &host.node_name).collect();
    nodes.iter().filter(move |node| !names.contains(&node.name))
}

/// The mirrors of the control plane's static pods, etcd's included.
fn mirror_pods(kubectl: &Kubectl) -> Result<Vec<Pod>> {
    let path = "/api/v1/namespaces/kube-system/pods?labelSelector=tier%3Dcontrol-plane";
    let mut pods: Vec<Pod> = kubectl.list(path)?;
    pods.retain(|pod| pod.mirrored_hash().is_some());
    Ok(pods)
}

/// As that node's kubelet lists them. Its mirrors can be missing or stale for a minute after it or
/// the API server restarts; they serve only where the API server may not reach the kubelet.
pub fn static_pods_on(kubectl: &Kubectl, node: &str) -> Result<Vec<Pod>> {
    let path = format!("/api/v1/nodes/{node}/proxy/pods");
    let mut pods = match kubectl.clone().without_retries().get::<List<Pod>>(&path) {
        Ok(list) => list.items.unwrap_or_default(),
        Err(_) => mirror_pods(kubectl)?,
    };
    pods.retain(|Pod { metadata, spec, .. }| {
        spec.node_name == node
            && metadata.label("tier") == Some("control-plane")
            && metadata.annotation("kubernetes.io/config.source") == Some("file")
    });
    pods.sort_by(|left, right| left.metadata.name.cmp(&right.metadata.name));
    Ok(pods)
}

/// The URL at which kube-proxy calls the API server, if kubeadm deploys it.
fn proxy_server(kubectl: &Kubectl) -> Result<Option<String>> {
    let settings: Option<ConfigMap> =
        kubectl.get_optional("/api/v1/namespaces/kube-system/configmaps/kube-proxy")?;
    let kubeconfig = settings.and_then(|mut map| map.data.remove("kubeconfig.conf"));
    Ok(kubeconfig.and_then(|text| Kubeconfig::parse(&text).server().map(str::to_owned)))
}

#[derive(Debug, Default)]
pub struct Cluster {
    pub configuration: Configuration,
    pub nodes: Vec<ClusterNode>,
    pub static_pods: Vec<Pod>,
    /// kube-proxy, unless the site does without kubeadm's.
    pub proxy: Option<Workload>,
    /// The URL at which it calls the API server.
    pub proxy_server: Option<String>,
}

impl Cluster {
    pub fn observe(kubectl: &Kubectl) -> Result<Self> {
        let configuration = Configuration::observe(kubectl)?;
        let proxy =
            kubectl.get_optional("/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy")?;
        let mut cluster = Self {
            nodes: ClusterNode::all(kubectl)?,
            static_pods: mirror_pods(kubectl)?,
            proxy: if configuration.disables("proxy") { None } else { proxy },
            proxy_server: proxy_server(kubectl)?,
            configuration,
        };
        for node in cluster.with_doubtful_mirrors() {
            cluster.static_pods.retain(|pod| pod.spec.node_name != node);
            cluster.static_pods.extend(static_pods_on(kubectl, &node)?);
        }
        Ok(cluster)
    }

    /// The Ready control planes that do not show every component at the cluster's version.
    pub fn with_doubtful_mirrors(&self) -> Vec<String> {
        let shows = |node: &str, component| {
            self.static_pods.iter().any(|pod| {
                pod.spec.node_name == node
                    && pod.metadata.label("component") == Some(component)
                    && Version::of_image(pod.image()) == self.configuration.version()
            })
        };
        let planes = self.nodes.iter().filter(|node| node.control_plane && node.ready);
        let doubtful =
            planes.filter(|plane| !COMPONENTS.into_iter().all(|it| shows(&plane.name, it)));
        doubtful.map(|plane| plane.name.clone()).collect()
    }

    /// Whether each node reaches the API servers through a load balancer of its own.
    pub fn has_local_balancers(&self) -> bool {
        self.proxy_server.as_deref().is_some_and(address::is_loopback)
    }

    /// Each control plane's name and address.
    pub fn control_planes(&self) -> Vec<(&str, Option<&str>)> {
        let planes = self.nodes.iter().filter(|node| node.control_plane);
        planes.map(|node| (node.name.as_str(), node.address.as_deref())).collect()
    }

    pub fn node(&self, name: &str) -> Option<&ClusterNode> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// For looking up many, where [`Cluster::node`] would search for each.
    pub fn nodes_by_name(&self) -> HashMap<&str, &ClusterNode> {
        self.nodes.iter().map(|node| (node.name.as_str(), node)).collect()
    }

    /// Each control plane node with its API server's version, which is unknown without its pod.
    pub fn api_servers(&self) -> impl Iterator<Item = (&str, Option<Version>)> {
        self.nodes.iter().filter_map(|node| {
            let pod = self.static_pods.iter().find(|pod| {
                pod.spec.node_name == node.name
                    && pod.metadata.label("component") == Some(API_SERVER)
            });
            let version = pod.and_then(|pod| Version::of_image(pod.image()));
            if pod.is_none() && !node.control_plane {
                return None;
            }
            Some((node.name.as_str(), version))
        })
    }

    pub fn proxy_version(&self) -> Option<Version> {
        Version::of_image(self.proxy.as_ref()?.spec.template.image())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cordon_belongs_to_whoever_set_the_field() {
        for (unschedulable, manager, field, expected) in [
            (true, "muster", "f:unschedulable", Cordon::Ours),
            (true, "kubectl", "f:unschedulable", Cordon::Operators),
            (true, "muster", "f:taints", Cordon::Operators),
            (false, "muster", "f:unschedulable", Cordon::Open),
        ] {
            let fields = json!([{"manager": manager, "fieldsV1": {"f:spec": {field: {}}}}]);
            let node = json!({"metadata": {"managedFields": fields}, "spec": {"unschedulable": unschedulable}});
            let node: NodeObject = serde_json::from_value(node).unwrap();
            assert_eq!(ClusterNode::from(node).cordon, expected, "{manager} {field}");
        }
    }
}
