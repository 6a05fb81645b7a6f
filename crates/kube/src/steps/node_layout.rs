use serde::Deserialize;

use super::{read_only, to_value};
use crate::module::{Node, Report, Result};
use crate::observe::layout::{Joining, Layout};
use crate::observe::{Host, Membership};

/// Describe what an installer has given this node beyond `kubeadm join`, for a new node to match.
///
/// A node that has joined returns that as `layout`. It may hold a registry's login, so set `no_log`.
///
/// ```yaml
/// - kube_node_layout:
///     name: "{{ inventory_hostname }}"
///     joining: "{{ kube_plan.joining }}"
///   register: peer
///   no_log: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeLayout {
    /// What the inventory calls this machine.
    name: String,
    /// From `kube_install_plan`.
    joining: Joining,
}

read_only!(NodeLayout);

impl NodeLayout {
    fn look(&self, node: &Node) -> Result<Report> {
        let host = Host { name: self.name.clone(), ..Host::observe(node)? };
        Ok(match host.membership {
            Membership::Joined => Report::new()
                .with("layout", to_value(&Layout::observe(node, &host, &self.joining))?),
            _ => Report::new(),
        })
    }
}
