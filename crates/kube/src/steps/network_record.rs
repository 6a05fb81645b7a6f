use serde::Deserialize;

use super::to_value;
use crate::api::Kubectl;
use crate::cluster_record::ClusterRecord;
use crate::module::{Module, Node, Plan, Report, Result};
use crate::network::Installed;
use crate::observe::layout;

/// Read or note which pod network muster has installed, as `installed`. Runs on a control plane.
///
/// `has_daemon_set` says whether any DaemonSet installs a pod network, whoever made it.
///
/// ```yaml
/// - kube_network_record:
///   register: record
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkRecord {
    /// A release from `kube_network_plan`, to note.
    release: Option<Installed>,
}

impl Module for NetworkRecord {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        let kubectl = Kubectl::find(node)?;
        let installed = ClusterRecord::observe(&kubectl)?.network;
        let report = Report::new().with("installed", to_value(&installed)?);
        let report = report.with("has_daemon_set", layout::has_network_daemon_set(&kubectl)?);
        let is_due = self.release.is_some() && self.release != installed;
        Ok(if is_due { Plan::new(vec![()], report) } else { Plan::unchanged(report) })
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        ClusterRecord::update(&Kubectl::find(node)?, |record| {
            record.network.clone_from(&self.release)
        })
    }
}
