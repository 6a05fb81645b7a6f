use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::api::Kubectl;
use crate::api::objects::Pod;
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{ClusterNode, Host, Membership, document};
use crate::rules::some_of;
use crate::{etcd, program};

const NODES: &str = "/api/v1/nodes";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// A kubelet renews its lease every 10 s, and takes up to 7 s more to find an API server that is back.
const SILENCE: Duration = Duration::from_secs(25);

/// Take lost machines out of etcd and the cluster, so that new ones can join. Runs on a control plane.
///
/// Where an empty machine has a lost node's name, a new Node keeps the old one's labels, taints and pod
/// subnet for it. It never removes a healthy member, or a node whose kubelet still reports.
///
/// ```yaml
/// - kube_forget_nodes:
///     hosts: "{{ kube_hosts }}"
///     members: [8e9e05c52164694d]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForgetNodes {
    /// The hosts in the run, every control plane among them, as `kube_node_info` describes them.
    hosts: Vec<Host>,
    /// The ids of the lost members of etcd.
    #[serde(default)]
    members: Vec<String>,
    /// Also delete the silent workers that are none of `hosts`. Such control planes always go.
    #[serde(default)]
    other_workers: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    RemoveMember(String),
    Delete(String),
    Replace(String),
}

impl Module for ForgetNodes {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let (kubectl, view) = (Kubectl::find(node)?, etcd::Client::local()?.view());
        let lost = view.members.iter().filter(|member| self.members.contains(&member.id));
        if let Some(names) =
            some_of(lost.clone().filter(|it| view.status_of(it).is_some()).map(|it| &it.name))
        {
            return Err(Failure::new(format!(
                "etcd's members {names} have come back; run this again"
            )));
        }
        let mut steps: Vec<_> = lost.map(|member| Step::RemoveMember(member.id.clone())).collect();
        steps.extend(self.decide(&kubectl, SILENCE)?);
        Ok(Plan::new(steps, Report::new()))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Delete(name) => delete(&Kubectl::find(node)?, &name),
            Step::Replace(name) => replace(&Kubectl::find(node)?, &name),
            Step::RemoveMember(id) => {
                let client = etcd::Client::local()?;
                // etcd refuses for a few seconds after any member has connected.
                program::wait_until("etcd to let the member go", 60, || {
                    if client.members()?.iter().any(|member| member.id == id) {
                        client.remove_member(&id)?;
                    }
                    Ok(Vec::new())
                })
            }
        }
    }
}

impl ForgetNodes {
    fn decide(&self, kubectl: &Kubectl, silence: Duration) -> Result<Vec<Step>> {
        let host_of =
            |node: &ClusterNode| self.hosts.iter().find(|host| host.node_name == node.name);
        let mut lost = ClusterNode::all(kubectl)?;
        lost.retain(|node| match host_of(node) {
            Some(host) => host.membership == Membership::Empty && node.kubelet.is_some(),
            None => node.control_plane || self.other_workers,
        });
        let alive = reporting(kubectl, &lost, silence)?;
        let mut steps = Vec::new();
        for node in &lost {
            let name = node.name.clone();
            match (alive.contains(&name), host_of(node)) {
                (false, Some(_)) => steps.push(Step::Replace(name)),
                (false, None) => steps.push(Step::Delete(name)),
                (true, None) => {}
                (true, Some(host)) => {
                    return Err(Failure::new(format!(
                        "{} would replace the node {name}, whose kubelet still reports",
                        host.name
                    )));
                }
            }
        }
        Ok(steps)
    }
}

/// A Node goes on saying Ready for a minute, and longer in data from a backup. Its lease cannot mislead.
fn reporting(kubectl: &Kubectl, nodes: &[ClusterNode], silence: Duration) -> Result<Vec<String>> {
    let renewals = || -> Result<BTreeMap<String, Json>> {
        let leases = kubectl.list::<Json>(LEASES)?.into_iter();
        Ok(leases
            .map(|it| (document::plain(&it["metadata"]["name"]), it["spec"]["renewTime"].clone()))
            .collect())
    };
    let ready: Vec<_> =
        nodes.iter().filter(|node| node.ready).map(|node| node.name.clone()).collect();
    if ready.is_empty() {
        return Ok(ready);
    }
    let (start, before) = (Instant::now(), renewals()?);
    std::thread::sleep(silence.saturating_sub(start.elapsed()));
    let after = renewals()?;
    Ok(ready.into_iter().filter(|name| before.get(name) != after.get(name)).collect())
}

/// With its mirror pods, by which kubeadm would look for etcd's members.
fn delete(kubectl: &Kubectl, name: &str) -> Result<()> {
    const PODS: &str = "/api/v1/namespaces/kube-system/pods";
    let pods: Vec<Pod> = kubectl.list(&format!("{PODS}?fieldSelector=spec.nodeName%3D{name}"))?;
    for pod in pods.iter().filter(|pod| pod.mirrored_hash().is_some()) {
        kubectl.delete(&format!("{PODS}/{}?gracePeriodSeconds=0", pod.metadata.name))?;
    }
    kubectl.delete(&format!("{NODES}/{name}"))
}

fn replace(kubectl: &Kubectl, name: &str) -> Result<()> {
    let old: Json = kubectl.get(&format!("{NODES}/{name}"))?;
    delete(kubectl, name)?;
    Ok(kubectl.create(NODES, &successor(&old))?)
}

/// What the site gave the old node. kubeadm marks a control plane again when it joins.
fn successor(old: &Json) -> Json {
    let mut labels = old["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.remove("node-role.kubernetes.io/control-plane");
    let is_sites =
        |taint: &&Json| !document::plain(&taint["key"]).starts_with("node.kubernetes.io/");
    let taints: Vec<_> = document::items(&old["spec"]["taints"]).iter().filter(is_sites).collect();
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": old["metadata"]["name"], "labels": labels},
        "spec": {"taints": taints, "podCIDR": old["spec"]["podCIDR"], "podCIDRs": old["spec"]["podCIDRs"]},
        // The new kubelet judges the node's pods by this before it reports its own, and would reject them.
        "status": {"capacity": old["status"]["capacity"], "allocatable": old["status"]["allocatable"]},
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::FakeCluster;
    use crate::rules::fixtures::empty_host;

    #[test]
    fn only_a_lost_node_is_forgotten() {
        let fake = FakeCluster::healthy();
        let nodes = ClusterNode::all(&fake.kubectl()).unwrap();
        let (plane, worker) = (&nodes[0].name, &nodes[1].name);
        assert!(nodes[0].control_plane && !nodes[1].control_plane);
        let joined = |name: &str| Host { membership: Membership::Joined, ..empty_host(name) };
        let steps = |hosts, other_workers| {
            ForgetNodes { hosts, members: Vec::new(), other_workers }
                .decide(&fake.kubectl(), Duration::ZERO)
                .unwrap()
        };
        assert_eq!(steps(vec![joined(plane)], false), []);
        assert_eq!(
            steps(vec![joined(plane), empty_host(worker)], false),
            [Step::Replace(worker.clone())]
        );
        assert_eq!(steps(vec![joined(worker)], false), [Step::Delete(plane.clone())]);
        assert!(steps(vec![joined(plane)], true).contains(&Step::Delete(worker.clone())));
    }

    #[test]
    fn a_successor_keeps_the_sites_labels_and_taints() {
        let old = json!({
            "metadata": {"name": "n", "uid": "1", "labels": {"rack": "a", "node-role.kubernetes.io/control-plane": ""}},
            "spec": {"unschedulable": true, "podCIDR": "s", "podCIDRs": ["s"],
                "taints": [{"key": "gpu"}, {"key": "node.kubernetes.io/unreachable"}]},
            "status": {"capacity": {"pods": "9"}, "allocatable": {"pods": "8"}, "conditions": [{"type": "Ready"}]}});
        let new = successor(&old);
        assert_eq!(new["status"], json!({"capacity": {"pods": "9"}, "allocatable": {"pods": "8"}}));
        assert_eq!(new["metadata"], json!({"name": "n", "labels": {"rack": "a"}}));
        assert_eq!(
            new["spec"],
            json!({"taints": [{"key": "gpu"}], "podCIDR": "s", "podCIDRs": ["s"]})
        );
    }
}
