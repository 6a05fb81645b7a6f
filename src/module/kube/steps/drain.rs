use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::uncordon::uncordon;
use super::{five_minutes, one_step};
use crate::module::kube::api::objects::Pod;
use crate::module::kube::api::{Kubectl, is_transient};
use crate::module::kube::observe::{Cluster, Cordon, Dns, Member};
use crate::module::kube::program;
use crate::module::kube::rules::drain::{self, BARE_PODS, EMPTY_DIR_DATA, NOWHERE_TO_GO};
use crate::module::kube::rules::health;
use crate::module::kube::rules::upgrade::api_servers_behind;
use crate::module::kube::version::Version;
use crate::module::{Failure, Module, Node, Plan, Report, Result};

/// Cordon a node and evict its pods, within their disruption budgets. Runs on a control plane.
///
/// Where the node runs all DNS pods, one moves first and the rest wait for it to serve.
/// If the pods cannot be evicted, the cordon is undone. A cluster's only node is left as it is.
///
/// ```yaml
/// - kube_drain:
///     node: worker-1
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    /// The node's name in the cluster.
    node: String,
    /// The kubelet that the node is to get. The task fails if any API server is older.
    version: Option<Version>,
    /// With `bare-pods`, pods without a controller are deleted; with `empty-dir-data`, pods that
    /// have such volumes; with `nowhere-to-go`, DNS is not waited for.
    #[serde(default)]
    waive: Vec<String>,
    /// Seconds to wait for the pods to go; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

impl Module for Drain {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        let kubectl = Kubectl::find(node)?;
        if let Some(version) = self.version.filter(|_| !node.job().check_mode) {
            // A mirror pod is briefly missing while a kubelet replaces it.
            program::wait_until(&format!("every API server to be at {version}"), 30, || {
                let cluster = Cluster::observe(&kubectl)?;
                let behind = api_servers_behind(&cluster, version).into_iter();
                Ok(behind.map(|name| format!("the new kubelet would be ahead of {name}")).collect())
            })?;
        }
        Ok(match Member::all(&kubectl)?.len() {
            1 => Plan::unchanged(Report::new().with("msg", "the pods have nowhere else to go")),
            _ => one_step((), format!("cordon and drain {}", self.node)),
        })
    }

    fn apply(&self, (): (), node: &Node, report: &mut Report) -> Result<()> {
        let kubectl = Kubectl::find(node)?;
        let was = Member::observe(&kubectl, &self.node)?.cordon;
        if was == Cordon::Open {
            kubectl
                .patch(&format!("node/{}", self.node), &json!({"spec": {"unschedulable": true}}))?;
        }
        let failure = match self.move_dns(&kubectl).and_then(|()| self.evict(&kubectl)) {
            Ok(output) => {
                report.set("stdout", output);
                return Ok(());
            }
            Err(failure) => failure,
        };
        let state = match was {
            Cordon::Open => match uncordon(&kubectl, &self.node) {
                Ok(()) => "It is schedulable again".to_owned(),
                Err(failure) => format!("It is still cordoned: {}", failure.message),
            },
            _ => "It was cordoned before, and still is".to_owned(),
        };
        let reasons = distinct_lines(&failure.message);
        Err(Failure::new(format!("cannot drain {}:\n{reasons}\n{state}", self.node)))
    }
}

impl Drain {
    fn move_dns(&self, kubectl: &Kubectl) -> Result<()> {
        const PODS: &str = "/api/v1/namespaces/kube-system/pods";
        let is_waived = self.waive.iter().any(|name| name == NOWHERE_TO_GO);
        if is_waived || !drain::has_refuge(&Member::all(kubectl)?, &self.node) {
            return Ok(());
        }
        program::wait_until("DNS to be served from another node", self.wait, || {
            let servers = Dns::servers(kubectl)?;
            let pods: Vec<Pod> = kubectl.list(PODS)?;
            let mut problems = Vec::new();
            // A lone replica cannot move without a gap.
            for server in servers.iter().filter(|server| server.spec.replicas > Some(1)) {
                if health::has_old_pods(server) {
                    problems.push(format!("{} is still rolling out", server.metadata.name));
                } else if let Some(pod) = drain::dns_pod_to_move(server, &pods, &self.node) {
                    let name = &pod.metadata.name;
                    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
                    kubectl.create(&format!("{PODS}/{name}/eviction"), &eviction)?;
                }
                if drain::serving(server, &pods).all(|pod| pod.spec.node_name == self.node) {
                    let name = &server.metadata.name;
                    problems.push(format!("no pod of {name} is ready elsewhere; to go on regardless, add {NOWHERE_TO_GO} to kube_waive"));
                }
            }
            Ok(problems)
        })
    }

    fn evict(&self, kubectl: &Kubectl) -> Result<String> {
        let start = Instant::now();
        let left = || self.wait.saturating_sub(start.elapsed().as_secs());
        loop {
            let mut drain = kubectl.command();
            // To kubectl, no time at all means for ever.
            drain.args(["drain", "--ignore-daemonsets", &format!("--timeout={}s", left().max(1))]);
            for (finding, flag) in
                [(BARE_PODS, "--force"), (EMPTY_DIR_DATA, "--delete-emptydir-data")]
            {
                drain.args(self.waive.iter().any(|name| name == finding).then_some(flag));
            }
            match program::output(drain.args(["--", &self.node])) {
                Err(failure) if is_transient(&failure.message) && left() > 0 => {
                    thread::sleep(Duration::from_secs(1));
                }
                outcome => return outcome,
            }
        }
    }
}

/// kubectl repeats its complaint every few seconds.
fn distinct_lines(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.to_lowercase().starts_with("warning:"));
    lines.collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join("\n")
}
