use serde::Deserialize;

use crate::api::Kubectl;
use crate::etcd::{self, View};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{Cluster, ClusterNode, address};
use crate::program;

/// Take nodes out of a stacked etcd, and delete their Node objects. Runs on a control plane that
/// stays.
///
/// It fails, changing nothing, if the cluster's endpoint is one of them, or if one is an etcd
/// member and any member that stays is not healthy. A member of an external etcd is left running,
/// with a warning. It neither drains nor resets them.
///
/// ```yaml
/// - kube_remove_nodes:
///     nodes: [worker-2]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveNodes {
    /// Their names in the cluster.
    nodes: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// By its id.
    RemoveMember(String),
    DeleteNode(String),
}

impl Module for RemoveNodes {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let cluster = Cluster::observe(&Kubectl::find(node)?)?;
        let etcd = etcd::Client::local()?.view();
        let removal = Removal {
            names: &self.nodes,
            cluster: &cluster,
            etcd: &etcd,
            resolve: address::resolve,
        };
        let mut report = Report::new();
        let steps = removal.steps()?;
        for warning in removal.warnings() {
            report.warn(warning);
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::DeleteNode(name) => Kubectl::find(node)?.delete(&format!("/api/v1/nodes/{name}")),
            Step::RemoveMember(id) => {
                let client = etcd::Client::local()?;
                // etcd refuses for a few seconds after any member has connected.
                program::wait_until("etcd to let the member go", 60, || {
                    if client.members()?.iter().any(|member| member.id == id) {
                        client.remove_member(&id)?;
                    }
                    Ok(client.view().problems())
                })
            }
        }
    }
}

struct Removal<'a> {
    names: &'a [String],
    cluster: &'a Cluster,
    etcd: &'a View,
    /// From a host's name to its addresses.
    resolve: fn(&str) -> Vec<String>,
}

impl Removal<'_> {
    fn leaving(&self) -> impl Iterator<Item = &ClusterNode> {
        self.cluster.nodes.iter().filter(|node| self.names.contains(&node.name))
    }

    fn is_leaving(&self, url: &str) -> bool {
        let Some(host) = address::host_of(url) else { return false };
        let is_leavers =
            |address: &String| self.leaving().any(|node| node.address.as_ref() == Some(address));
        let addresses = (self.resolve)(&host);
        self.names.contains(&host)
            || is_leavers(&host)
            || (!addresses.is_empty() && addresses.iter().all(is_leavers))
    }

    /// etcd's members on the nodes that leave, and the others.
    fn members(&self) -> (Vec<etcd::Member>, Vec<etcd::Member>) {
        self.etcd.members.iter().cloned().partition(|member| {
            self.names.contains(&member.name)
                || member.peer_urls.iter().any(|url| self.is_leaving(url))
        })
    }

    fn steps(&self) -> Result<Vec<Step>> {
        let configuration = &self.cluster.configuration;
        let endpoint = configuration.text("/controlPlaneEndpoint").unwrap_or_default();
        if self.is_leaving(&format!("https://{endpoint}")) {
            return Err(Failure::new(format!(
                "the cluster's endpoint, {endpoint}, is a node that would leave; move \
                 controlPlaneEndpoint to a load balancer first"
            )));
        }
        let (going, members) = self.members();
        if !going.is_empty() && members.is_empty() {
            return Err(Failure::new(
                "every member of etcd is on a node that would leave; add one elsewhere first",
            ));
        }
        let problems = View { members, ..self.etcd.clone() }.problems();
        if !problems.is_empty()
            && (!going.is_empty() || self.leaving().any(|node| node.control_plane))
        {
            return Err(Failure::new(format!(
                "etcd could lose its quorum: {}",
                problems.join("; ")
            )));
        }
        let mut steps = Vec::new();
        if configuration.has_stacked_etcd() {
            steps.extend(going.into_iter().map(|member| Step::RemoveMember(member.id)));
        }
        steps.extend(self.leaving().map(|node| Step::DeleteNode(node.name.clone())));
        Ok(steps)
    }

    fn warnings(&self) -> Vec<String> {
        let absent = self.names.iter().filter(|name| self.cluster.node(name).is_none());
        let mut warnings: Vec<_> = absent
            .map(|name| format!("the cluster has no node {name}; if it has another name there, set kube_node_name"))
            .collect();
        let (going, staying) = self.members();
        if !self.cluster.configuration.has_stacked_etcd() {
            let all = self.etcd.members.len();
            let quorum =
                if staying.len() * 2 > all { "" } else { ", and the rest would have no quorum" };
            warnings.extend(going.iter().map(|member| {
                format!(
                    "the member {} of the external etcd stays, with its data. Before that machine is \
                     switched off, take it out of etcd: it is one of {all}{quorum}",
                    member.name
                )
            }));
        }
        if self.cluster.has_local_balancers() && self.leaving().any(|node| node.control_plane) {
            warnings.push("each worker's own load balancer goes on listing that control plane, and skips it while it does not answer".into());
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::observe::Configuration;

    /// Three control planes and a worker; the third's etcd member has another name.
    fn outcome(names: &str, healthy: &str, endpoint: &str, etcd: &str) -> String {
        let nodes =
            [("cp1", 1), ("cp2", 2), ("cp3", 3), ("w1", 4)].map(|(name, number)| ClusterNode {
                name: name.into(),
                address: Some(format!("10.0.0.{number}")),
                control_plane: number < 4,
                ..ClusterNode::default()
            });
        let members = [("cp1", 1), ("cp2", 2), ("other", 3)].map(|(name, number)| etcd::Member {
            id: number.to_string(),
            name: name.into(),
            peer_urls: vec![format!("https://10.0.0.{number}:2380")],
            ..Default::default()
        });
        let healthy =
            healthy.chars().map(|id| etcd::Status { id: id.into(), ..Default::default() });
        let configuration =
            Configuration(json!({"controlPlaneEndpoint": endpoint, "etcd": {etcd: {}}}));
        let removal = Removal {
            names: &names.split(' ').map(String::from).collect::<Vec<_>>(),
            cluster: &Cluster { configuration, nodes: nodes.into(), ..Cluster::default() },
            etcd: &View { members: members.into(), healthy: healthy.collect(), errors: Vec::new() },
            resolve: |name| Vec::from_iter((name == "lb.local").then(|| "10.0.0.2".into())),
        };
        match removal.steps() {
            Ok(steps) => format!("{steps:?} {}", removal.warnings().join("; ")),
            Err(failure) => failure.message,
        }
    }

    #[test]
    fn a_node_leaves_only_if_the_cluster_can_do_without_it() {
        for (name, healthy, endpoint, expected) in [
            ("cp3", "123", "lb:6443", r#"[RemoveMember("3"), DeleteNode("cp3")]"#),
            ("cp3", "12", "lb:6443", r#"[RemoveMember("3"), DeleteNode("cp3")]"#),
            ("cp3", "13", "lb:6443", "etcd could lose its quorum: the etcd member cp2"),
            ("w1", "13", "", r#"[DeleteNode("w1")]"#),
            ("cp2", "123", "10.0.0.2:6443", "the cluster's endpoint, 10.0.0.2:6443, is a node"),
            ("cp2", "123", "cp2", "the cluster's endpoint, cp2, is a node"),
            ("cp2", "123", "lb.local:6443", "the cluster's endpoint, lb.local:6443, is a node"),
            ("gone", "123", "lb:6443", "[] the cluster has no node gone"),
        ] {
            let found = outcome(name, healthy, endpoint, "local");
            assert!(found.starts_with(expected), "{name}, {healthy}: {found}");
        }
    }

    #[test]
    fn an_external_member_stays_and_its_quorum_counts() {
        for (names, healthy, start, end) in [
            (
                "cp3",
                "123",
                r#"[DeleteNode("cp3")] the member other of the external etcd stays"#,
                "one of 3",
            ),
            ("cp2 cp3", "123", r#"[DeleteNode("cp2"), DeleteNode("cp3")]"#, "would have no quorum"),
            ("cp3", "13", "etcd could lose its quorum", ""),
            ("cp1 cp2 cp3", "123", "every member of etcd is on a node that would leave", ""),
            ("w1", "13", r#"[DeleteNode("w1")]"#, "] "),
        ] {
            let found = outcome(names, healthy, "lb:6443", "external");
            assert!(found.starts_with(start) && found.ends_with(end), "{names}: {found}");
        }
    }
}
