use serde::Deserialize;

use super::drain::pods_on;
use super::{five_minutes, nothing_to_wait_for, read_only};
use crate::api::Kubectl;
use crate::module::{Node, Report, Result};
use crate::observe::ClusterNode;
use crate::rules::{drain, health};
use crate::version::Version;
use crate::waiting::Watched;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    #[default]
    Ready,
    RunsDaemonSets,
    HasPodSubnet,
}

/// Wait for a node to be Ready, for its DaemonSets' pods to be, or for it to be given its pod subnet.
/// Runs on a control plane.
///
/// ```yaml
/// - kube_wait_node:
///     node: worker-1
///     version: 1.34.3
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitNode {
    /// The node's name in the cluster.
    node: String,
    /// What to wait for.
    #[serde(default)]
    state: State,
    /// With `ready`: the version that its kubelet must report.
    version: Option<Version>,
    /// With `ready`: the boot that it must report, since a Node stays Ready through a quick reboot.
    boot_id: Option<String>,
    /// With `runs_daemon_sets`: those not to wait for, each as `NAMESPACE/NAME`.
    #[serde(default)]
    except: Vec<String>,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

read_only!(WaitNode);

impl WaitNode {
    fn look(&self, node: &Node) -> Result<Report> {
        if node.job().check_mode {
            return Ok(nothing_to_wait_for());
        }
        self.wait_in(&Kubectl::find(node)?.without_retries())?;
        Ok(Report::new())
    }

    fn wait_in(&self, kubectl: &Kubectl) -> Result<()> {
        kubectl.wait_until(&format!("the node {}", self.node), self.wait, || {
            let member = ClusterNode::observe(kubectl, &self.node)?;
            Ok(match self.state {
                State::Ready if self.boot_id.as_ref().is_some_and(|id| *id != member.boot_id) => {
                    vec!["it has not reported since it booted".into()]
                }
                State::Ready => health::kubelet(&member, self.version),
                State::RunsDaemonSets => self.troubled_daemon_sets(kubectl)?,
                State::HasPodSubnet if member.pod_subnet.is_some() => Vec::new(),
                State::HasPodSubnet => {
                    vec!["the controller manager has given it no pod subnet".into()]
                }
            })
        })
    }

    fn troubled_daemon_sets(&self, kubectl: &Kubectl) -> Result<Vec<String>> {
        let pods = kubectl.list(&pods_on(&self.node))?;
        let mut troubled = drain::troubled_daemon_sets(&pods, &self.node);
        troubled.retain(|(name, _)| !self.except.contains(name));
        let told = troubled.into_iter().map(|(name, trouble)| {
            format!("its pod of the DaemonSet {name} is {trouble}; to go on regardless, add daemon-set:{name} to kube_waive")
        });
        Ok(told.collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::fake::{self, FakeCluster, Setup, W1};

    #[test]
    fn each_state_waits_for_its_own_condition() {
        let not_ready: Setup = |cluster| cluster.put(W1, json!({"status": fake::readiness(false)}));
        let broken_daemon: Setup = |cluster| cluster.add_broken_daemon("w1");
        let daemons = json!({"state": "runs_daemon_sets"});
        let subnet = json!({"state": "has_pod_subnet"});
        let cases: [(Setup, Json, &[&str]); 10] = [
            (|_| {}, json!({"version": "1.33.4"}), &[]),
            (
                |_| {},
                json!({"version": "1.34.3"}),
                &["the kubelet on w1 reports v1.33.4, not v1.34.3"],
            ),
            (not_ready, json!({}), &["w1 is not Ready: no network"]),
            (broken_daemon, json!({}), &[]),
            (
                broken_daemon,
                daemons.clone(),
                &["its pod of the DaemonSet kube-system/agent is not ready; to go on regardless, \
                   add daemon-set:kube-system/agent to kube_waive"],
            ),
            (
                broken_daemon,
                json!({"state": "runs_daemon_sets", "except": ["kube-system/agent"]}),
                &[],
            ),
            (|cluster| cluster.add_broken_daemon("w2"), daemons, &[]),
            (|_| {}, subnet.clone(), &["the controller manager has given it no pod subnet"]),
            (|cluster| cluster.put(W1, json!({"spec": {"podCIDR": "10.244.1.0/24"}})), subnet, &[]),
            (|cluster| cluster.fail("get", "away"), json!({}), &["GET /api/v1/nodes/w1: away"]),
        ];
        for (setup, more, expected) in cases {
            let step: WaitNode = fake::step(json!({"node": "w1", "wait": 0}), &more);
            let outcome = step.wait_in(&FakeCluster::with(setup).kubectl());
            assert_eq!(fake::problems(outcome), expected, "{more}");
        }
    }
}
