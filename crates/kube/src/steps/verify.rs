use serde::Deserialize;

use super::{five_minutes, nothing_to_wait_for, read_only};
use crate::api::Kubectl;
use crate::briefing;
use crate::module::{Node, Report, Result, yes};
use crate::observe::{Cluster, Cordon, Dns};
use crate::rules::health;
use crate::version::{Version, or_unknown};
use crate::waiting::Watched;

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
        self.verify(&Kubectl::find(node)?.without_retries())
    }

    fn verify(&self, kubectl: &Kubectl) -> Result<Report> {
        let mut cluster = Cluster::default();
        kubectl.wait_until("a healthy cluster", self.wait, || {
            cluster = Cluster::observe(kubectl)?;
            let dns = if self.network { Dns::servers(kubectl)? } else { Vec::new() };
            let mut problems = self.problems(&cluster);
            // A site may keep an idle spare beside the server in use.
            let in_use =
                dns.iter().filter(|server| dns.len() == 1 || server.spec.replicas != Some(0));
            problems.extend(in_use.filter_map(|server| health::rollout(server, None)));
            Ok(problems)
        })?;

        let mut report = Report::new();
        let mut states = Vec::new();
        for node in &cluster.nodes {
            let (name, kubelet) = (&node.name, or_unknown(node.kubelet));
            match node.cordon {
                Cordon::Open => {}
                Cordon::Ours => {
                    report.warn(format!("{name} is still cordoned by an unfinished upgrade"))
                }
                Cordon::Operators => {
                    report.warn(format!("{name} stays cordoned, as muster found it"))
                }
            }
            if self.version.is_some() && node.kubelet != self.version {
                report.warn(format!("{name} was not in this run, and is still at {kubelet}"));
            }
            let readiness = if node.ready { "Ready" } else { "not Ready" };
            states.push((name.clone(), format!("{kubelet}, {readiness}")));
        }
        let lines = |states: &[(String, String)]| {
            Vec::from_iter(states.iter().map(|(names, state)| format!("{names}: {state}")))
        };
        let report = report.with("summary", lines(&states).join("\n"));
        Ok(report.with("brief", lines(&briefing::grouped(states))))
    }

    fn problems(&self, cluster: &Cluster) -> Vec<String> {
        let mut problems = Vec::new();
        for name in &self.nodes {
            match cluster.node(name) {
                None => problems.push(format!("the cluster has no node {name}")),
                Some(node) if self.network => {
                    problems.extend(health::kubelet(node, self.version));
                    problems.extend(self.version.and(health::cordon(node)));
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
        if cluster.nodes.iter().all(|node| node.ready || self.nodes.contains(&node.name)) {
            problems.extend(
                cluster.proxy.iter().filter_map(|proxy| health::rollout(proxy, self.version)),
            );
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::fake::{self, COREDNS, FakeCluster, KUBE_PROXY, Setup, W1, W2};

    fn verify(setup: Setup, more: &Json) -> Result<Report> {
        let step: Verify = fake::step(json!({"nodes": ["cp1", "w1"], "wait": 0}), more);
        step.verify(&FakeCluster::with(setup).kubectl())
    }

    fn lose_a_proxy(cluster: &FakeCluster) {
        cluster.put(KUBE_PROXY, json!({"status": {"numberAvailable": 2}}));
    }

    fn lose_the_network(cluster: &FakeCluster) {
        cluster.put(W1, json!({"status": fake::readiness(false)}));
        cluster.put(COREDNS, json!({"status": {"availableReplicas": 0}}));
    }

    #[test]
    fn it_fails_for_what_the_run_answers_for() {
        let at_version = || json!({"version": "1.33.4"});
        let cases: [(Setup, Json, &[&str]); 12] = [
            (|_| {}, at_version(), &[]),
            (|_| {}, json!({"nodes": ["w9"]}), &["the cluster has no node w9"]),
            (
                |_| {},
                json!({"nodes": ["w1"], "version": "1.34.3"}),
                &[
                    "the kubelet on w1 reports v1.33.4, not v1.34.3",
                    "kube-apiserver-cp1 is at v1.33.4, not v1.34.3",
                    "kube-controller-manager-cp1 is at v1.33.4, not v1.34.3",
                    "kube-scheduler-cp1 is at v1.33.4, not v1.34.3",
                    "kube-proxy is at v1.33.4, not v1.34.3",
                ],
            ),
            (
                |cluster| cluster.cordon(W1, "muster"),
                at_version(),
                &["w1 is still cordoned by muster"],
            ),
            (|cluster| cluster.cordon(W1, "muster"), json!({}), &[]),
            (
                |cluster| cluster.remove(&format!("{}/kube-scheduler-cp1", fake::PODS)),
                json!({}),
                &["cp1 runs no kube-scheduler"],
            ),
            (
                lose_the_network,
                json!({}),
                &[
                    "w1 is not Ready: no network",
                    "coredns wants 2 pods; 2 are up to date and 0 available",
                ],
            ),
            (lose_the_network, json!({"network": false}), &[]),
            (
                lose_a_proxy,
                json!({}),
                &["kube-proxy wants 3 pods; 3 are up to date and 2 available"],
            ),
            (
                |cluster| {
                    lose_a_proxy(cluster);
                    cluster.put(W2, json!({"status": fake::readiness(false)}));
                },
                json!({}),
                &[],
            ),
            (
                |cluster| cluster.scale_dns(0),
                json!({}),
                &["coredns wants 0 pods; 0 are up to date and 0 available"],
            ),
            (
                |cluster| {
                    let labels = json!({"k8s-app": "coredns"});
                    let idle = json!({"metadata": {"labels": labels}, "spec": {"replicas": 0}});
                    cluster.put(&format!("{COREDNS}-spare"), idle);
                },
                json!({}),
                &[],
            ),
        ];
        for (index, (setup, more, expected)) in cases.into_iter().enumerate() {
            assert_eq!(fake::problems(verify(setup, &more)), expected, "case {index}");
        }
    }

    #[test]
    fn it_warns_of_what_is_left_outside_the_run() {
        let cases: [(Setup, Json); 4] = [
            (|_| {}, Json::Null),
            (
                |cluster| cluster.cordon(W1, "kubectl"),
                json!(["w1 stays cordoned, as muster found it"]),
            ),
            (
                |cluster| cluster.cordon(W2, "muster"),
                json!(["w2 is still cordoned by an unfinished upgrade"]),
            ),
            (
                |cluster| {
                    cluster.put(W2, json!({"status": {"nodeInfo": {"kubeletVersion": "v1.32.1"}}}))
                },
                json!(["w2 was not in this run, and is still at v1.32.1"]),
            ),
        ];
        for (setup, expected) in cases {
            let report = verify(setup, &json!({"version": "1.33.4"})).unwrap();
            assert_eq!(fake::field(report, "warnings"), expected);
        }
    }
}
