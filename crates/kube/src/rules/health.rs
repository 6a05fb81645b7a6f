//! What keeps a node, a control plane or an add-on from being healthy. Each rule lists problems.

use crate::api::objects::{Pod, Workload};
use crate::observe::{COMPONENTS, ClusterNode, Cordon};
use crate::version::{Version, or_unknown};

pub fn kubelet(node: &ClusterNode, version: Option<Version>) -> Vec<String> {
    let name = &node.name;
    let mut problems = Vec::new();
    if let Some(version) = version
        && node.kubelet != Some(version)
    {
        let reported = or_unknown(node.kubelet);
        problems.push(format!("the kubelet on {name} reports {reported}, not {version}"));
    }
    if !node.ready {
        problems.push(format!("{name} is not Ready: {}", node.condition));
    }
    problems
}

pub fn cordon(node: &ClusterNode) -> Option<String> {
    if node.cordon != Cordon::Ours {
        return None;
    }
    Some(format!("{} is still cordoned by muster", node.name))
}

/// The static pods of one control plane node, etcd included where it has one.
pub fn control_plane(node: &str, pods: &[Pod], version: Option<Version>) -> Vec<String> {
    let pods: Vec<_> = pods.iter().filter(|pod| pod.spec.node_name == node).collect();
    let mut problems = Vec::new();
    for component in COMPONENTS {
        let Some(pod) = pods.iter().find(|pod| pod.metadata.label("component") == Some(component))
        else {
            problems.push(format!("{node} runs no {component}"));
            continue;
        };
        let running = Version::of_image(pod.image());
        if let Some(version) = version
            && running != Some(version)
        {
            problems.push(format!(
                "{} is at {}, not {version}",
                pod.metadata.name,
                or_unknown(running)
            ));
        }
    }
    for pod in pods {
        if let Some(trouble) = pod.trouble() {
            problems.push(format!("{} is {trouble}", pod.metadata.name));
        }
    }
    problems
}

/// Whether a Deployment still runs pods that it is about to remove.
pub fn has_old_pods(Workload { metadata, status, .. }: &Workload) -> bool {
    status.observed_generation < metadata.generation || status.replicas > status.updated_replicas
}

/// Why the rollout of a Deployment or a DaemonSet is not over.
pub fn rollout(workload: &Workload, version: Option<Version>) -> Option<String> {
    let (name, status) = (&workload.metadata.name, &workload.status);
    let wanted = workload.spec.replicas.unwrap_or(status.desired_number_scheduled);
    // A Deployment has only the first of each pair of counts, and a DaemonSet only the second.
    let updated = status.updated_replicas + status.updated_number_scheduled;
    let available = status.available_replicas + status.number_available;
    let running = Version::of_image(workload.spec.template.image());
    if let Some(version) = version
        && running != Some(version)
    {
        Some(format!("{name} is at {}, not {version}", or_unknown(running)))
    } else if has_old_pods(workload) {
        Some(format!("{name} has yet to replace its old pods"))
    } else if wanted == 0 || updated < wanted || available < wanted {
        Some(format!(
            "{name} wants {wanted} pods; {updated} are up to date and {available} available"
        ))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{Site, object, version};
    use super::*;

    #[test]
    fn a_node_is_healthy_when_ready_at_the_version() {
        let mut node = Site::at("1.33.4").cluster.nodes.remove(2);
        assert!(kubelet(&node, Some(version("1.33.4"))).is_empty());
        (node.ready, node.condition) = (false, "no network".into());
        let expected = [
            "the kubelet on node-w1 reports v1.33.4, not v1.34.3",
            "node-w1 is not Ready: no network",
        ];
        assert_eq!(kubelet(&node, Some(version("1.34.3"))), expected);
    }

    #[test]
    fn a_control_plane_needs_each_component_ready_at_the_version() {
        let mut pods = Site::at("1.33.4").cluster.static_pods;
        assert!(control_plane("node-cp1", &pods, Some(version("1.33.4"))).is_empty());
        assert_eq!(control_plane("node-cp1", &pods, Some(version("1.34.3"))).len(), 3);
        pods.remove(2);
        pods[0].status = object(
            json!({"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}),
        );
        let expected =
            ["node-cp1 runs no kube-scheduler", "kube-apiserver-node-cp1 is CrashLoopBackOff"];
        assert_eq!(control_plane("node-cp1", &pods, None), expected);
        assert!(control_plane("node-cp2", &pods, None).is_empty());
    }

    #[test]
    fn a_rollout_is_over_when_only_new_pods_run_and_all_are_available() {
        for (replicas, status, is_over) in [
            (json!(2), json!({"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}), true),
            (json!(2), json!({"replicas": 3, "updatedReplicas": 2, "availableReplicas": 2}), false),
            (json!(2), json!({"replicas": 2, "updatedReplicas": 2}), false),
            (json!(0), json!({}), false),
            (
                json!(null),
                json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2}),
                true,
            ),
            (
                json!(null),
                json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberAvailable": 2}),
                false,
            ),
        ] {
            let mut workload: Workload =
                object(json!({"spec": {"replicas": replicas}, "status": status}));
            assert_eq!(rollout(&workload, None).is_none(), is_over, "{status}");
            workload.metadata.generation += 1;
            assert!(rollout(&workload, None).is_some());
        }
    }
}
