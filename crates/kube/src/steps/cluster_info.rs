use serde::Deserialize;

use super::{read_only, to_value};
use crate::api::Kubectl;
use crate::module::{Node, Report, Result};
use crate::observe::{ClusterNode, Configuration};

/// Read a cluster's `nodes` and its kubeadm `configuration`. Runs on a control plane.
///
/// ```yaml
/// - kube_cluster_info:
///   register: cluster
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterInfo {}

read_only!(ClusterInfo);

impl ClusterInfo {
    fn look(&self, node: &Node) -> Result<Report> {
        let kubectl = Kubectl::find(node)?;
        Ok(Report::new()
            .with("configuration", to_value(&Configuration::observe(&kubectl)?)?)
            .with("nodes", to_value(&ClusterNode::all(&kubectl)?)?))
    }
}
