use serde::Deserialize;
use serde_json::json;

use super::one_step;
use crate::kube::api::Kubectl;
use crate::kube::observe::{Cordon, Member};
use crate::module::{Module, Node, Plan, Report, Result};

/// Undo the cordon of `kube_drain`. One that the operator set stays. Runs on a control plane.
///
/// ```yaml
/// - kube_uncordon:
///     node: worker-1
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uncordon {
    /// The node's name in the cluster.
    node: String,
}

pub(super) fn uncordon(kubectl: &Kubectl, name: &str) -> Result<()> {
    kubectl.patch(&format!("node/{name}"), &json!({"spec": {"unschedulable": null}}))
}

impl Module for Uncordon {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        Ok(match Member::observe(&Kubectl::find(node)?, &self.node)?.cordon {
            Cordon::Ours => one_step((), format!("uncordon {}", self.node)),
            Cordon::Open | Cordon::Operators => Plan::unchanged(Report::new()),
        })
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        uncordon(&Kubectl::find(node)?, &self.node)
    }
}
