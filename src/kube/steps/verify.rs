use serde::Deserialize;

use super::{five_minutes, nothing_to_wait_for, read_only};
use crate::kube::api::Kubectl;
use crate::kube::observe::{Cluster, Cordon, Dns};
use crate::kube::program;
use crate::kube::rules::health;
use crate::kube::version::{Version, or_unknown};
use crate::module::{Node, Report, Result, yes};

/// Wait until nodes, control planes and add-ons are healthy, or fail with what is not.
///
/// Runs on a control plane. It warns of nodes that are cordoned, and of others left behind.
///
/// ```yaml
/// - kube_verify:
///     nodes: [control-1, worker-1]
///     version: 1.34.3
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// The nodes that must be healthy, by their names in the cluster.
    nodes: Vec<String>,
    /// The version of their kubelets, of every control plane and of kube-proxy. With it, a cordon
    /// of muster's on one of `nodes` is a failure too.
    version: Option<Version>,
    /// True by default. False where the pod network is yet to come, and with it Ready nodes and DNS.
    #[serde(default = "yes")]
    network: bool,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

read_only!(Verify);

impl Verify {
    fn look(&self, node: &Node) -> Result<Report> {
        if node.job().check_mode {
            return Ok(nothing_to_wait_for());
        }
        let kubectl = Kubectl::find(node)?.impatient();
        let mut cluster = Cluster::default();
        program::wait_until("a healthy cluster", self.wait, || {
            cluster = Cluster::observe(&kubectl)?;
            let dns = if self.network { Dns::servers(&kubectl)? } else { Vec::new() };
            let mut problems = self.problems(&cluster);
            // A site may keep an idle spare beside the server in use.
            let in_use =
                dns.iter().filter(|server| dns.len() == 1 || server.spec.replicas != Some(0));
            problems.extend(in_use.filter_map(|server| health::rollout(server, None)));
            Ok(problems)
        })?;

        let mut report = Report::new();
        let mut lines = Vec::new();
        for member in &cluster.members {
            let (name, kubelet) = (&member.name, or_unknown(member.kubelet));
            match member.cordon {
                Cordon::Open => {}
                Cordon::Ours => {
                    report.warn(format!("{name} is still cordoned by an unfinished upgrade"))
                }
                Cordon::Operators => {
                    report.warn(format!("{name} stays cordoned, as muster found it"))
                }
            }
            if self.version.is_some() && member.kubelet != self.version {
                report.warn(format!("{name} was not in this run, and is still at {kubelet}"));
            }
            lines.push(format!(
                "{name}: {kubelet}, {}",
                if member.ready { "Ready" } else { "not Ready" }
            ));
        }
        Ok(report.with("summary", lines.join("\n")))
    }

    fn problems(&self, cluster: &Cluster) -> Vec<String> {
        let mut problems = Vec::new();
        for name in &self.nodes {
            match cluster.member(name) {
                None => problems.push(format!("the cluster has no node {name}")),
                Some(member) if self.network => {
                    problems.extend(health::kubelet(member, self.version));
                    problems.extend(self.version.and(health::cordon(member)));
                }
                Some(_) => {}
            }
        }
        let checked =
            |name: &str| self.version.is_some() || self.nodes.iter().any(|node| node == name);
        for (name, _) in cluster.api_servers().filter(|(name, _)| checked(name)) {
            problems.extend(health::control_plane(name, &cluster.static_pods, self.version));
        }
        // A node outside the run that is down holds up the rollout for good.
        if cluster.members.iter().all(|member| member.ready || self.nodes.contains(&member.name)) {
            problems.extend(
                cluster.proxy.iter().filter_map(|proxy| health::rollout(proxy, self.version)),
            );
        }
        problems
    }
}
