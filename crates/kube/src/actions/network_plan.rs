use serde::Deserialize;

use crate::action::{Call, Result};
use crate::network::Installed;
use crate::network::addon::Settings;
use crate::plan::network::{NetworkPlan, Situation};
use crate::value::Map;
use crate::version::Version;

/// Say which releases of Calico, Cilium or Flannel a run must install. It asks no node.
///
/// It returns the `changes` as lines, and the `moves`: each has an `addon` for `kube_addon`, a `release`
/// for `kube_network_record`, and the version step that it comes `before`, if any. A network that muster
/// did not install gets none.
///
/// ```yaml
/// - kube_network_plan:
///     network: {plugin: calico}
///     version: 1.34.3
///     pod_subnets: 10.244.0.0/16
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanNetwork {
    /// The `plugin`, and its `version`, `url` and `values` if the inventory has them.
    network: Settings,
    /// From `kube_network_record`.
    installed: Option<Installed>,
    /// Whether the cluster has any pod network.
    #[serde(default)]
    has_network: bool,
    /// The cluster's.
    version: Version,
    /// The versions that the cluster will go through.
    #[serde(default)]
    steps: Vec<Version>,
    /// As kubeadm's `podSubnet` has them.
    pod_subnets: String,
    /// Include the release that is installed, for new nodes and changed values.
    #[serde(default)]
    refresh: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: PlanNetwork = call.parameters()?;
    super::result_of(&NetworkPlan::new(&Situation {
        settings: &task.network,
        installed: task.installed.as_ref(),
        has_network: task.has_network,
        version: task.version,
        steps: &task.steps,
        pod_subnets: &task.pod_subnets,
        refreshes: task.refresh,
    })?)
}
