use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::five_minutes;
use crate::api::Kubectl;
use crate::backup::objects::Objects;
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::Dns;
use crate::rules::{coredns, health};
use crate::version::Version;
use crate::waiting::Watched;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Saved,
    Serving,
}

/// Keep DNS answering through kubeadm's CoreDNS step. Runs on the same control plane both times.
///
/// `saved`, before kubeadm, keeps the Corefile and the Deployment's pod in `/var/lib/muster/saved`.
/// `serving`, after it, waits for the new pods; if they do not start, it puts both back and warns.
///
/// ```yaml
/// - kube_dns_guard:
///     version: 1.34.3
///     state: saved
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DnsGuard {
    /// The version that the cluster is going to.
    version: Version,
    /// Which half to do.
    state: State,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub enum Step {
    Save,
    /// Holds the reason.
    PutBack(String),
}

impl Module for DnsGuard {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let has_saved = !node.job().check_mode && self.path().exists();
        let step = self.decide(&Kubectl::find(node)?, has_saved)?;
        Ok(Plan::new(Vec::from_iter(step), Report::new()))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let (kubectl, path) = (Kubectl::find(node)?, self.path());
        match step {
            Step::Save => Objects::of_addon(&kubectl, "coredns")?.write(node, &path),
            Step::PutBack(reason) => self.put_back(&kubectl, &path, &reason, report),
        }
    }
}

impl DnsGuard {
    fn path(&self) -> PathBuf {
        format!("/var/lib/muster/saved/coredns-before-{}.json", self.version).into()
    }

    /// Gives the reason if `may_give_up` and the rollout is stuck.
    fn await_rollout(&self, kubectl: &Kubectl, may_give_up: bool) -> Result<Option<String>> {
        let mut stuck = None;
        kubectl.wait_until("CoreDNS to roll out", self.wait, || {
            let dns = Dns {
                servers: Dns::servers(kubectl)?,
                pods: kubectl.list(Dns::PODS)?,
                ..Dns::default()
            };
            let Some(server) = dns.servers.iter().find(|server| server.metadata.name == "coredns")
            else {
                return Ok(Vec::new());
            };
            if may_give_up {
                stuck = coredns::is_stuck(server, &dns);
            }
            if stuck.is_some() || server.spec.replicas == Some(0) {
                return Ok(Vec::new());
            }
            Ok(Vec::from_iter(health::rollout(server, None)))
        })?;
        Ok(stuck)
    }

    fn decide(&self, kubectl: &Kubectl, has_saved: bool) -> Result<Option<Step>> {
        Ok(match self.state {
            State::Saved => {
                // After an earlier attempt, what runs now may be the broken one.
                let is_healthy = Dns::servers(kubectl)?.iter().any(|server| {
                    server.metadata.name == "coredns" && health::rollout(server, None).is_none()
                });
                if is_healthy { Some(Step::Save) } else { None }
            }
            State::Serving if !has_saved => None,
            State::Serving => match self.await_rollout(kubectl, true) {
                Ok(stuck) => stuck.map(Step::PutBack),
                Err(failure) => Some(Step::PutBack(failure.message)),
            },
        })
    }

    fn put_back(
        &self,
        kubectl: &Kubectl,
        path: &Path,
        reason: &str,
        report: &mut Report,
    ) -> Result<()> {
        let changes = Objects::read(path)?.changes(kubectl)?;
        if changes.is_empty() {
            return Err(Failure::new(format!(
                "CoreDNS is as it was before the upgrade, and not healthy: {reason}"
            )));
        }
        changes.into_iter().try_for_each(|change| change.apply(kubectl))?;
        self.await_rollout(kubectl, false)?;
        report.warn(format!(
            "kubeadm's new CoreDNS did not start ({reason}), so the old one is back, from {}. Upgrade it yourself, \
             and set kube_dns_managed_by to `site`",
            path.display()
        ));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fake::{self, COREDNS, COREFILE, FakeCluster, Setup};

    fn guard(state: &str) -> DnsGuard {
        fake::step(json!({"version": "1.34.3", "wait": 0}), &json!({"state": state}))
    }

    /// kubeadm has written a new image and Corefile, and the first new pod is not ready.
    fn start_rollout(cluster: &FakeCluster, restarts: u32) {
        let spec = fake::running("r/coredns:v1.13.0");
        let counts = json!({"replicas": 3, "updatedReplicas": 1});
        cluster.put(COREDNS, json!({"spec": {"template": {"spec": spec}}, "status": counts}));
        cluster.put(COREFILE, json!({"data": {"Corefile": "migrated"}}));
        let mut status = fake::readiness(false);
        status["containerStatuses"] = json!([{"restartCount": restarts}]);
        cluster.add_dns_pod("coredns-3", "w2");
        cluster.add_pod("coredns-3", "w2", json!({"spec": spec, "status": status}));
    }

    #[test]
    fn a_healthy_coredns_is_saved_and_a_broken_one_put_back() {
        let crashing: Setup = |cluster| start_rollout(cluster, 3);
        let slow = "waited 0 s for CoreDNS to roll out:\n- coredns has yet to replace its old pods";
        let cases: [(&str, bool, Setup, &str); 9] = [
            ("saved", false, |_| {}, "save"),
            ("saved", true, crashing, ""),
            ("saved", false, |cluster| cluster.remove(COREDNS), ""),
            ("serving", true, |_| {}, ""),
            ("serving", true, crashing, "coredns-3 is not ready after 3 restarts"),
            ("serving", true, |cluster| start_rollout(cluster, 0), slow),
            ("serving", false, crashing, ""),
            ("serving", true, |cluster| cluster.scale_dns(0), ""),
            ("serving", true, |cluster| cluster.remove(COREDNS), ""),
        ];
        for (index, (state, has_saved, setup, expected)) in cases.into_iter().enumerate() {
            let cluster = FakeCluster::with(setup);
            let decided = match guard(state).decide(&cluster.kubectl(), has_saved).unwrap() {
                None => String::new(),
                Some(Step::Save) => "save".into(),
                Some(Step::PutBack(reason)) => reason,
            };
            assert_eq!(decided, expected, "case {index}");
            assert_eq!(cluster.sent(), [""; 0]);
        }
    }

    #[test]
    fn the_corefile_goes_back_before_the_pods_that_read_it() {
        let (cluster, folder) = (FakeCluster::healthy(), tempfile::tempdir().unwrap());
        let (kubectl, path) = (cluster.kubectl(), folder.path().join("saved.json"));
        Objects::of_addon(&kubectl, "coredns").unwrap().write(&fake::node(), &path).unwrap();
        let before = [COREFILE, COREDNS].map(|object| cluster.get(object));
        let mut report = Report::new();

        let failure = guard("serving").put_back(&kubectl, &path, "why", &mut report).unwrap_err();
        assert_eq!(
            failure.message,
            "CoreDNS is as it was before the upgrade, and not healthy: why"
        );

        start_rollout(&cluster, 3);
        cluster.after("set deployments", |cluster| cluster.scale_dns(2));
        guard("serving").put_back(&kubectl, &path, "why", &mut report).unwrap();
        assert_eq!(
            cluster.sent(),
            ["set configmaps/coredns /data", "set deployments/coredns /spec/template"]
        );
        assert_eq!([COREFILE, COREDNS].map(|object| cluster.get(object)), before);
        let warnings = fake::field(report, "warnings").to_string();
        assert!(warnings.contains("did not start (why), so the old one is back"), "{warnings}");
    }
}
