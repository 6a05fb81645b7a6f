use std::path::PathBuf;

use serde::Deserialize;

use super::five_minutes;
use crate::kube::api::Kubectl;
use crate::kube::backup::objects::Objects;
use crate::kube::observe::Dns;
use crate::kube::program;
use crate::kube::rules::{coredns, health};
use crate::kube::version::Version;
use crate::module::{Failure, Module, Node, Plan, Report, Result};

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
    /// With what went wrong.
    PutBack(String),
}

impl DnsGuard {
    fn path(&self) -> PathBuf {
        format!("/var/lib/muster/saved/coredns-before-{}.json", self.version).into()
    }

    /// Gives the reason if `may_give_up` and the rollout is stuck.
    fn await_rollout(&self, kubectl: &Kubectl, may_give_up: bool) -> Result<Option<String>> {
        let mut stuck = None;
        program::wait_until("CoreDNS to roll out", self.wait, || {
            let dns = Dns {
                servers: Dns::servers(kubectl)?,
                pods: kubectl.list(Dns::PODS)?,
                ..Dns::default()
            };
            let Some(server) = dns.servers.iter().find(|server| server.metadata.name == "coredns")
            else {
                return Ok(Vec::new());
            };
            stuck = coredns::is_stuck(server, &dns).filter(|_| may_give_up);
            let unfinished = health::rollout(server, None)
                .filter(|_| stuck.is_none() && server.spec.replicas != Some(0));
            Ok(Vec::from_iter(unfinished))
        })?;
        Ok(stuck)
    }
}

impl Module for DnsGuard {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let kubectl = Kubectl::find(node)?;
        let step = match self.state {
            State::Saved => {
                // After an earlier attempt, what runs now may be the broken one.
                let mut servers = Dns::servers(&kubectl)?.into_iter();
                servers
                    .any(|server| {
                        server.metadata.name == "coredns"
                            && health::rollout(&server, None).is_none()
                    })
                    .then_some(Step::Save)
            }
            State::Serving if node.job().check_mode || !self.path().exists() => None,
            State::Serving => self
                .await_rollout(&kubectl, true)
                .unwrap_or_else(|failure| Some(failure.message))
                .map(Step::PutBack),
        };
        Ok(Plan::new(Vec::from_iter(step), Report::new()))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let (kubectl, path) = (Kubectl::find(node)?, self.path());
        let Step::PutBack(reason) = step else {
            return Objects::of_addon(&kubectl, "coredns")?.write(node, &path);
        };
        let changes = Objects::read(&path)?.changes(&kubectl)?;
        if changes.is_empty() {
            return Err(Failure::new(format!(
                "CoreDNS is as it was before the upgrade, and not healthy: {reason}"
            )));
        }
        changes.into_iter().try_for_each(|change| change.apply(&kubectl))?;
        self.await_rollout(&kubectl, false)?;
        report.warn(format!(
            "kubeadm's new CoreDNS did not start ({reason}), so the old one is back, from {}. Upgrade it yourself, \
             and set kube_dns_managed_by to `site`",
            path.display()
        ));
        Ok(())
    }
}
