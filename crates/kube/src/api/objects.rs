//! The fields of API objects that the rules look at.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value as Json;

pub type Labels = BTreeMap<String, String>;

#[derive(Deserialize)]
pub struct List<T> {
    #[serde(default)]
    pub metadata: ListMetadata,
    pub items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
pub struct ListMetadata {
    #[serde(default, rename = "continue")]
    pub next: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec: Default, Status: Default> {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

pub type NodeObject = Object<NodeSpec, NodeStatus>;
pub type Pod = Object<PodSpec, PodStatus>;
pub type Service = Object<ServiceSpec, IgnoredAny>;
pub type Budget = Object<BudgetSpec, BudgetStatus>;
/// A Deployment or a DaemonSet.
pub type Workload = Object<WorkloadSpec, WorkloadStatus>;

/// Structs in the API's spelling, where any field may be absent.
macro_rules! api_structs {
    ($($name:ident { $($(#[$note:meta])* $field:ident: $kind:ty),+ $(,)? })+) => {$(
        #[derive(Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($(#[$note])* pub $field: $kind),+ }
    )+};
}

api_structs! {
    Metadata {
        name: String,
        namespace: String,
        generation: i64,
        creation_timestamp: Option<String>,
        deletion_timestamp: Option<String>,
        deletion_grace_period_seconds: i64,
        finalizers: Vec<String>,
        labels: Labels,
        annotations: Labels,
        owner_references: Vec<Owner>,
        managed_fields: Vec<ManagedFields>,
    }
    Owner { kind: String, name: String, controller: bool }
    ManagedFields { manager: String, fields_v1: Fields }
    Fields { #[serde(rename = "f:spec")] spec: BTreeMap<String, IgnoredAny> }
    Condition { r#type: String, status: String, message: String }
    ConfigMap { data: BTreeMap<String, String> }

    NodeSpec { unschedulable: bool, taints: Vec<Taint>, #[serde(rename = "podCIDR")] pod_cidr: Option<String> }
    Taint { key: String, effect: String }
    NodeStatus { conditions: Vec<Condition>, addresses: Vec<Address>, node_info: NodeInfo }
    Address { r#type: String, address: String }
    NodeInfo { kubelet_version: String, os_image: String, architecture: String, container_runtime_version: String, #[serde(rename = "bootID")] boot_id: String }

    PodSpec { node_name: String, containers: Vec<Container>, volumes: Vec<Volume> }
    Container { name: String, image: String }
    Volume { empty_dir: Option<Json>, host_path: HostPath }
    HostPath { path: String }
    PodStatus { conditions: Vec<Condition>, container_statuses: Vec<ContainerStatus> }
    ContainerStatus { #[serde(rename = "containerID")] container_id: String, restart_count: u32, state: ContainerState }
    ContainerState { waiting: Option<Waiting> }
    Waiting { reason: String }

    ServiceSpec { #[serde(rename = "clusterIP")] cluster_ip: String, selector: Labels, ports: Vec<Port> }
    Port { port: u16 }

    WorkloadSpec { replicas: Option<u32>, selector: Selector, template: Pod }
    Selector { match_labels: Labels, match_expressions: Vec<Requirement> }
    Requirement { key: String, operator: String, values: Vec<String> }
    BudgetSpec { selector: Option<Selector> }
    BudgetStatus { disruptions_allowed: i64 }
    WorkloadStatus {
        observed_generation: i64,
        replicas: u32,
        updated_replicas: u32,
        available_replicas: u32,
        desired_number_scheduled: u32,
        updated_number_scheduled: u32,
        number_available: u32,
    }
}

pub fn is_ready(conditions: &[Condition]) -> bool {
    conditions.iter().any(|condition| condition.r#type == "Ready" && condition.status == "True")
}

impl Metadata {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.get(name).map(String::as_str)
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl Selector {
    pub fn selects(&self, object: &Metadata) -> bool {
        let meets = |requirement: &Requirement| {
            let label = object.labels.get(&requirement.key);
            let is_listed = label.is_some_and(|label| requirement.values.contains(label));
            match requirement.operator.as_str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => label.is_some(),
                _ => label.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| object.label(key) == Some(value))
            && self.match_expressions.iter().all(meets)
    }
}

impl Pod {
    /// Of the container that kubeadm made, whatever sidecars come before it.
    pub fn image(&self) -> &str {
        let component = self.metadata.label("component");
        let containers = &self.spec.containers;
        let own = containers.iter().find(|container| match component {
            Some(component) => container.name == component,
            None => ["kube-proxy", "coredns"].contains(&container.name.as_str()),
        });
        own.or(containers.first()).map_or("", |container| &container.image)
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.metadata.owner_references.iter().find(|owner| owner.controller)
    }

    /// The hash of the manifest that this pod mirrors, if it is a static pod.
    pub fn mirrored_hash(&self) -> Option<&str> {
        self.metadata.annotation("kubernetes.io/config.mirror")
    }

    /// Why the pod is not ready, if it is not.
    pub fn trouble(&self) -> Option<&str> {
        if self.metadata.deletion_timestamp.is_some() {
            return Some("terminating");
        }
        let statuses = &self.status.container_statuses;
        let waiting = statuses.iter().find_map(|status| status.state.waiting.as_ref());
        let reason = waiting.map_or("not ready", |waiting| &waiting.reason);
        if is_ready(&self.status.conditions) { None } else { Some(reason) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_sidecar_does_not_give_a_pod_its_version() {
        for (labels, name) in [(json!({"component": "etcd"}), "etcd"), (json!({}), "kube-proxy")] {
            let containers =
                json!([{"name": "kms", "image": "kms"}, {"name": name, "image": "own"}]);
            let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
            assert_eq!(serde_json::from_value::<Pod>(pod).unwrap().image(), "own");
        }
    }
}
