use serde::Deserialize;
use serde_json::json;

use super::one_step;
use crate::api::Kubectl;
use crate::module::{Module, Node, Plan, Report, Result};
use crate::observe::{ClusterNode, Cordon};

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
        self.decide(&Kubectl::find(node)?)
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        uncordon(&Kubectl::find(node)?, &self.node)
    }
}

impl Uncordon {
    fn decide(&self, kubectl: &Kubectl) -> Result<Plan<()>> {
        Ok(match ClusterNode::observe(kubectl, &self.node)?.cordon {
            Cordon::Ours => one_step((), format!("uncordon {}", self.node)),
            Cordon::Open | Cordon::Operators => Plan::unchanged(Report::new()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::{FakeCluster, W1};

    #[test]
    fn only_musters_own_cordon_is_undone() {
        for (manager, expected) in [
            (None, Cordon::Open),
            (Some("muster"), Cordon::Open),
            (Some("kubectl"), Cordon::Operators),
        ] {
            let cluster = FakeCluster::healthy();
            if let Some(manager) = manager {
                cluster.cordon(W1, manager);
            }
            let kubectl = cluster.kubectl();
            let plan = Uncordon { node: "w1".into() }.decide(&kubectl).unwrap();
            assert_eq!(plan.steps.len(), usize::from(manager == Some("muster")), "{manager:?}");
            for () in plan.steps {
                uncordon(&kubectl, "w1").unwrap();
            }
            assert_eq!(
                ClusterNode::observe(&kubectl, "w1").unwrap().cordon,
                expected,
                "{manager:?}"
            );
        }
    }
}
