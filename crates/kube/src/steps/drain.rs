use std::fs::File;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::uncordon::uncordon;
use super::{five_minutes, to_value};
use crate::api::Kubectl;
use crate::api::objects::{Pod, Workload};
use crate::lock;
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{Cluster, ClusterNode, Cordon, Dns};
use crate::rules::upgrade::api_servers_behind;
use crate::rules::{FindingId, drain, health};
use crate::version::Version;
use crate::waiting::Watched;

/// On a DNS server of one replica, while it has a second.
const DOUBLED: &str = "muster/doubled-for-a-drain";

/// How often the pods that hold a drain up are listed for the operator.
const WATCH_PERIOD: Duration = Duration::from_secs(3);

/// Cordon a node and evict its pods, within their disruption budgets. Runs on a control plane.
///
/// Where the node runs all DNS pods, one moves first and the rest wait for it to serve; a lone
/// replica gets a second for that time.
/// If the pods cannot be evicted, the cordon is undone. A cluster's only node is left as it is.
/// `troubled_daemon_sets` names those whose pods on the node were not ready beforehand.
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
    /// A label selector. Only the pods that match it are evicted.
    pod_selector: Option<String>,
    /// Seconds that each pod gets to stop, instead of its own grace period.
    grace_period: Option<u32>,
}

/// The path of a node's pods that have not ended.
pub(super) fn pods_on(node: &str) -> String {
    format!("{},spec.nodeName%3D{node}", drain::UNFINISHED_PODS)
}

impl Module for Drain {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        let kubectl = Kubectl::find(node)?;
        if !node.job().check_mode {
            // Where only mirror pods can tell, they lag for a minute after a kubelet restarts.
            self.await_api_servers(&kubectl, 120)?;
        }
        self.decide(&kubectl)
    }

    fn apply(&self, (): (), node: &Node, report: &mut Report) -> Result<()> {
        let _lock = lock::shared()?;
        let (under_way, ended) = mpsc::channel();
        let output = thread::scope(|scope| {
            let _under_way = under_way;
            scope.spawn(move || self.show_holdouts(node, &ended));
            self.drain(&Kubectl::find(node)?, lock::for_moving_dns)
        })?;
        report.set("stdout", output);
        Ok(())
    }
}

/// Takes the lock under which the drains of one batch move DNS pods.
type DnsLock = fn() -> Result<File>;

impl Drain {
    fn await_api_servers(&self, kubectl: &Kubectl, seconds: u64) -> Result<()> {
        let Some(version) = self.version else { return Ok(()) };
        kubectl.wait_until(&format!("every API server to be at {version}"), seconds, || {
            let cluster = Cluster::observe(kubectl)?;
            let behind = api_servers_behind(&cluster, version).into_iter();
            Ok(behind.map(|name| format!("the new kubelet would be ahead of {name}")).collect())
        })
    }

    fn decide(&self, kubectl: &Kubectl) -> Result<Plan<()>> {
        let pods: Vec<Pod> = kubectl.list(&pods_on(&self.node))?;
        let troubled =
            drain::troubled_daemon_sets(&pods, &self.node).into_iter().map(|(name, _)| name);
        let report =
            Report::new().with("troubled_daemon_sets", to_value(&Vec::from_iter(troubled))?);
        Ok(match ClusterNode::all(kubectl)?.len() {
            1 => Plan::unchanged(report.with("msg", "the pods have nowhere else to go")),
            _ => Plan::new(vec![()], report.with("msg", format!("cordon and drain {}", self.node))),
        })
    }

    /// kubectl says nothing of a pod that is slow to stop, and buries the others in its retries.
    fn show_holdouts(&self, node: &Node, ended: &Receiver<()>) {
        let Ok(kubectl) = Kubectl::find(node).map(Kubectl::without_retries) else { return };
        let mut shown = Vec::new();
        while ended.recv_timeout(WATCH_PERIOD) == Err(RecvTimeoutError::Timeout) {
            if let Some(holdouts) = self.holdouts(&kubectl).ok().filter(|found| *found != shown) {
                node.show_obstacles(&holdouts);
                shown = holdouts;
            }
        }
    }

    fn holdouts(&self, kubectl: &Kubectl) -> Result<Vec<String>> {
        let pods =
            kubectl.list(&drain::selected(&pods_on(&self.node), self.pod_selector.as_deref()))?;
        Ok(drain::holdouts(&pods, &kubectl.list(drain::BUDGETS)?, &self.node))
    }

    /// Gives kubectl's output.
    fn drain(&self, kubectl: &Kubectl, dns_lock: DnsLock) -> Result<String> {
        let was = ClusterNode::observe(kubectl, &self.node)?.cordon;
        if was == Cordon::Open {
            kubectl
                .patch(&format!("node/{}", self.node), &json!({"spec": {"unschedulable": true}}))?;
        }
        let failure = match self.move_dns(kubectl, dns_lock).and_then(|()| self.evict(kubectl)) {
            Ok(output) => return Ok(output),
            Err(failure) => failure,
        };
        let state = match was {
            Cordon::Open => match uncordon(kubectl, &self.node) {
                Ok(()) => "It is schedulable again".to_owned(),
                Err(failure) => format!("It is still cordoned: {}", failure.message),
            },
            _ => "It was cordoned before, and still is".to_owned(),
        };
        let reasons = distinct_lines(&failure.message);
        Err(Failure::new(format!("cannot drain {}:\n{reasons}\n{state}", self.node)))
    }

    fn move_dns(&self, kubectl: &Kubectl, dns_lock: DnsLock) -> Result<()> {
        let is_waived = self.waive.iter().any(|name| name == FindingId::NowhereToGo.name());
        if is_waived || !drain::has_other_schedulable_node(&ClusterNode::all(kubectl)?, &self.node)
        {
            return Ok(());
        }
        let _lock = dns_lock()?;
        let pods: Vec<Pod> =
            kubectl.list(&drain::selected(Dns::PODS, self.pod_selector.as_deref()))?;
        let mut lone = Dns::servers(kubectl)?;
        if self.pod_selector.is_some()
            && lone.iter().all(|server| drain::serving(server, &pods).next().is_none())
        {
            return Ok(());
        }
        lone.retain(|server| {
            let is_here = drain::serving(server, &pods).any(|pod| pod.spec.node_name == self.node);
            server.metadata.annotation(DOUBLED).is_some()
                || (server.spec.replicas == Some(1) && is_here)
        });
        let scale = |server: &Workload, replicas: u32| {
            let mark = if replicas > 1 { Some("true") } else { None };
            let metadata = json!({"annotations": {DOUBLED: mark}});
            let patch = json!({"metadata": metadata, "spec": {"replicas": replicas}});
            kubectl.patch(&format!("deployment/{}", server.metadata.name), &patch)
        };
        lone.iter().try_for_each(|server| scale(server, 2))?;
        let moved = self.await_dns_elsewhere(kubectl);
        for server in &lone {
            // Of two ready pods, the one that is about to be evicted must be the one to go.
            for pod in drain::serving(server, &pods)
                .filter(|pod| moved.is_ok() && pod.spec.node_name == self.node)
            {
                let cheapest = json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}});
                kubectl.patch(&format!("pod/{}", pod.metadata.name), &cheapest)?;
            }
            scale(server, 1)?;
        }
        moved
    }

    fn await_dns_elsewhere(&self, kubectl: &Kubectl) -> Result<()> {
        kubectl.wait_until("DNS to be served from another node", self.wait, || {
            let servers = Dns::servers(kubectl)?;
            let pods: Vec<Pod> = kubectl.list(Dns::PODS)?;
            // The rest of the batch is being drained too.
            let mut nodes = ClusterNode::all(kubectl)?;
            nodes.retain(|node| node.cordon == Cordon::Ours || node.name == self.node);
            let leaving: Vec<_> = nodes.into_iter().map(|node| node.name).collect();
            let mut problems = Vec::new();
            for server in servers.iter().filter(|server| server.spec.replicas > Some(1)) {
                if health::has_old_pods(server) {
                    problems.push(format!("{} is still rolling out", server.metadata.name));
                } else if let Some(pod) =
                    drain::dns_pod_to_move(server, &pods, &leaving, &self.node)
                {
                    let name = &pod.metadata.name;
                    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
                    kubectl.create(&format!("{}/{name}/eviction", Dns::PODS), &eviction)?;
                }
                if drain::serving(server, &pods).all(|pod| leaving.contains(&pod.spec.node_name)) {
                    let name = &server.metadata.name;
                    problems.push(format!("no pod of {name} is ready elsewhere; to go on regardless, add {} to kube_waive", FindingId::NowhereToGo));
                }
            }
            Ok(problems)
        })
    }

    fn evict(&self, kubectl: &Kubectl) -> Result<String> {
        let start = Instant::now();
        let left = || self.wait.saturating_sub(start.elapsed().as_secs());
        loop {
            // To kubectl, a timeout of zero means for ever.
            let arguments = self.drain_arguments(left().max(1));
            let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
            match kubectl.run_long(&arguments, None) {
                Err(error) if error.is_transient() && left() > 0 => {
                    thread::sleep(Duration::from_secs(1));
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    fn drain_arguments(&self, seconds: u64) -> Vec<String> {
        let mut arguments =
            vec!["drain".into(), "--ignore-daemonsets".into(), format!("--timeout={seconds}s")];
        if let Some(selector) = &self.pod_selector {
            arguments.push(format!("--pod-selector={selector}"));
        }
        if let Some(seconds) = self.grace_period {
            arguments.push(format!("--grace-period={seconds}"));
        }
        for (finding, flag) in
            [(FindingId::BarePods, "--force"), (FindingId::EmptyDirData, "--delete-emptydir-data")]
        {
            if self.waive.iter().any(|name| name == finding.name()) {
                arguments.push(flag.into());
            }
        }
        arguments.extend(["--".into(), self.node.clone()]);
        arguments
    }
}

/// kubectl repeats its complaint every few seconds.
fn distinct_lines(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.to_lowercase().starts_with("warning:"));
    lines.collect::<indexmap::IndexSet<_>>().into_iter().collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests;
