use serde::Deserialize;

use crate::module::http::Url;
use crate::module::kube::api::Kubectl;
use crate::module::kube::etcd::{self, View};
use crate::module::kube::observe::{Configuration, Member};
use crate::module::kube::program;
use crate::module::{Failure, Module, Node, Plan, Report, Result};

/// Take nodes out of a stacked etcd, and delete their Node objects. Runs on a control plane that
/// stays.
///
/// It fails, changing nothing, if the cluster's endpoint is one of them, or if one is an etcd
/// member and any member that stays is not healthy. It neither drains nor resets them.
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
        let kubectl = Kubectl::find(node)?;
        let (configuration, nodes) = (Configuration::observe(&kubectl)?, Member::all(&kubectl)?);
        let is_stacked = configuration.has_stacked_etcd();
        let view = if is_stacked { etcd::Client::local()?.view() } else { View::default() };
        let endpoint = configuration.text("/controlPlaneEndpoint").unwrap_or_default();
        let mut report = Report::new();
        for name in self.nodes.iter().filter(|name| nodes.iter().all(|node| node.name != **name)) {
            report.warn(format!(
                "the cluster has no node {name}; if it has another name there, set kube_node_name"
            ));
        }
        Ok(Plan::new(steps(&self.nodes, &nodes, is_stacked.then_some(&view), endpoint)?, report))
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

fn steps(
    names: &[String],
    nodes: &[Member],
    etcd: Option<&View>,
    endpoint: &str,
) -> Result<Vec<Step>> {
    let leaving = Vec::from_iter(nodes.iter().filter(|node| names.contains(&node.name)));
    let is_leaving = |url: &str| {
        Url::parse(url).is_ok_and(|url| {
            names.iter().any(|name| name == url.host())
                || leaving.iter().any(|node| node.address.as_deref() == Some(url.host()))
        })
    };
    if is_leaving(&format!("https://{endpoint}")) {
        return Err(Failure::new(format!(
            "every kubelet reaches the cluster at {endpoint}, which is a node that would leave; \
             move controlPlaneEndpoint to a load balancer first"
        )));
    }
    let mut steps = Vec::new();
    if let Some(view) = etcd {
        let (going, members): (Vec<_>, Vec<_>) = view.members.iter().cloned().partition(|member| {
            names.contains(&member.name) || member.peer_urls.iter().any(|url| is_leaving(url))
        });
        let problems = View { members, ..view.clone() }.problems();
        if !problems.is_empty()
            && (!going.is_empty() || leaving.iter().any(|node| node.control_plane))
        {
            return Err(Failure::new(format!(
                "etcd could lose its quorum: {}",
                problems.join("; ")
            )));
        }
        steps.extend(going.into_iter().map(|member| Step::RemoveMember(member.id)));
    }
    steps.extend(leaving.iter().map(|node| Step::DeleteNode(node.name.clone())));
    Ok(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three control planes and a worker; the third's etcd member has another name.
    fn outcome(name: &str, healthy: &str, endpoint: &str) -> String {
        let nodes = [("cp1", 1), ("cp2", 2), ("cp3", 3), ("w1", 4)].map(|(name, number)| Member {
            name: name.into(),
            address: Some(format!("10.0.0.{number}")),
            control_plane: number < 4,
            ..Member::default()
        });
        let members = [("cp1", 1), ("cp2", 2), ("other", 3)].map(|(name, number)| etcd::Member {
            id: number.to_string(),
            name: name.into(),
            peer_urls: vec![format!("https://10.0.0.{number}:2380")],
            ..Default::default()
        });
        let healthy =
            healthy.chars().map(|id| etcd::Status { id: id.into(), ..Default::default() });
        let view = View { members: members.into(), healthy: healthy.collect(), errors: Vec::new() };
        let steps = steps(&[name.into()], &nodes, Some(&view), endpoint);
        steps.map_or_else(|failure| failure.message, |steps| format!("{steps:?}"))
    }

    #[test]
    fn a_node_leaves_only_if_the_cluster_can_do_without_it() {
        for (name, healthy, endpoint, expected) in [
            ("cp3", "123", "lb:6443", r#"[RemoveMember("3"), DeleteNode("cp3")]"#),
            ("cp3", "12", "lb:6443", r#"[RemoveMember("3"), DeleteNode("cp3")]"#),
            ("cp3", "13", "lb:6443", "etcd could lose its quorum: the etcd member cp2"),
            ("w1", "13", "", r#"[DeleteNode("w1")]"#),
            ("cp2", "123", "10.0.0.2:6443", "every kubelet reaches the cluster at 10.0.0.2:6443"),
            ("cp2", "123", "cp2", "every kubelet reaches the cluster at cp2"),
            ("gone", "123", "lb:6443", "[]"),
        ] {
            let found = outcome(name, healthy, endpoint);
            assert!(found.starts_with(expected), "{name}, {healthy}: {found}");
        }
    }
}
