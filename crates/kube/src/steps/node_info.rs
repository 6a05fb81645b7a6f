use serde::Deserialize;

use super::{read_only, to_value};
use crate::module::{Node, Report, Result};
use crate::observe::Host;
use crate::program;
use crate::rules::upgrade::needs_kubelet;
use crate::version::Version;

/// Describe a machine as Kubernetes sees it: its node name, programs, manifests and runtime.
///
/// It reads only the machine itself, so it works with the API server down. The description is
/// returned as `host`.
///
/// ```yaml
/// - kube_node_info:
///     name: "{{ inventory_hostname }}"
///   register: kube_self
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeInfo {
    /// What the inventory calls this machine.
    name: String,
    /// Names of programs. Those not found are returned in `host.missing`.
    #[serde(default)]
    look_for: Vec<String>,
    /// Also return `needs_kubelet`: whether the kubelet, on disk or running, is of another version.
    version: Option<Version>,
}

read_only!(NodeInfo);

impl NodeInfo {
    fn look(&self, node: &Node) -> Result<Report> {
        let mut missing = self.look_for.clone();
        missing.retain(|name| program::find(node, name).is_none());
        let host = Host { name: self.name.clone(), missing, ..Host::observe(node)? };
        let mut report = Report::new().with("host", to_value(&host)?);
        if let Some(version) = self.version {
            report.set("needs_kubelet", needs_kubelet(&host, version));
        }
        Ok(report)
    }
}
