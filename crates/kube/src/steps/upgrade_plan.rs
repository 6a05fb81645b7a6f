use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::read_only;
use crate::api::Kubectl;
use crate::module::{Node, Report, Result};
use crate::observe::{Cluster, Cordon, Dns, Host, registry, usage};
use crate::plan::upgrade::{Choices, UpgradePlan};
use crate::rules::preflight::{self, ApiState, Preflight, SYMPTOMS_IN_API};
use crate::rules::route::{self, BatchSize};
use crate::rules::{Consent, Finding, FindingId, Verdict, dns, drain, release, upgrade};
use crate::version::Version;
use crate::{backup, kubeadm, overview, plan};

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    #[default]
    Auto,
    Files,
}

/// Judge whether a cluster can be upgraded, and plan each version step.
///
/// Runs on a control plane, works with the API down, and changes nothing. It does not fail for a
/// finding: it returns the `report` as lines, a `brief` one, the `findings` alone, the names of the `blockers`, and
/// the `repairs` that each host needs. If the API is `live`, it also returns the `steps` still to go
/// through, their `plans` with who goes in which of the `turns`, the first plan's fields at the top,
/// and a `state` for `muster bundle create`.
///
/// ```yaml
/// - kube_upgrade_plan:
///     version: 1.34.3
///     hosts: ["{{ kube_self.host }}"]
///     control_planes: [cp1]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanUpgrade {
    /// The version to reach.
    version: Version,
    /// The versions on the way.
    #[serde(default)]
    path: Vec<Version>,
    /// The hosts in the run, as `kube_examine` describes them, control planes first.
    hosts: Vec<Host>,
    /// Likewise, the control planes outside the run.
    #[serde(default)]
    others: Vec<Host>,
    /// Why each host of the run that is not described could not be.
    #[serde(default)]
    unseen: BTreeMap<String, String>,
    /// The inventory names of all control planes.
    control_planes: Vec<String>,
    /// How many workers go at a time: numbers or percentages, of which the last repeats.
    #[serde(default)]
    batch: Vec<BatchSize>,
    /// With `auto`, a program that a deb or rpm package owns is upgraded as a package.
    #[serde(default)]
    programs_from: Source,
    /// Whether the nodes will pull the images. If so, this node asks their registry for them.
    #[serde(default)]
    pulls_images: bool,
    /// Replaces the cluster's `imageRepository`.
    image_repository: Option<String>,
    /// Who looks after CoreDNS.
    #[serde(default)]
    dns_managed_by: dns::Manager,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
    /// The names of findings that may be repaired although that disrupts, or `all`.
    #[serde(default)]
    repair: Vec<String>,
    /// The checks that kubeadm will be told to ignore; `all` is refused.
    #[serde(default)]
    ignore_preflight_errors: Vec<String>,
    /// For how many seconds nodes, DNS and disruption budgets may recover, if `disturbed`.
    #[serde(default)]
    settle: u64,
    /// The label selector of the drains, if they have one.
    drain_pod_selector: Option<String>,
    /// Something has just restarted. An unfinished upgrade counts as that too.
    #[serde(default)]
    disturbed: bool,
}

read_only!(PlanUpgrade);

impl PlanUpgrade {
    fn consent(&self) -> Consent<'_> {
        Consent { waive: &self.waive, repair: &self.repair }
    }

    fn look(&self, node: &Node) -> Result<Report> {
        kubeadm::refuse_blanket_waiver(&self.ignore_preflight_errors)?;
        self.consent().check()?;
        route::batches(&[], &self.batch)?;
        let (start, unseen) = (Instant::now(), Vec::from_iter(self.unseen.clone()));
        loop {
            let live = self
                .observe(node)
                .map_err(|failure| failure.message.lines().last().unwrap_or_default().to_owned());
            let route = match &live {
                Ok(live) => route::route(&self.hosts, &live.cluster, &self.path, self.version),
                Err(_) => vec![self.version],
            };
            let preflight = Preflight {
                hosts: &self.hosts,
                others: &self.others,
                unseen: &unseen,
                control_planes: &self.control_planes,
                live: live.as_ref().map_err(String::as_str),
                first: route[0],
                later: &route[1..],
                dns_manager: self.dns_managed_by,
                system_unverified: kubeadm::skips_system_check(&self.ignore_preflight_errors),
                uses_packages: self.programs_from == Source::Auto,
                consent: self.consent(),
            };
            let findings = preflight.findings();
            if start.elapsed().as_secs() >= self.settle || !self.may_recover(&preflight, &findings)
            {
                return self.report(&preflight, &findings);
            }
            std::thread::sleep(Duration::from_secs(2));
        }
    }

    fn observe(&self, node: &Node) -> Result<ApiState> {
        let mut seen = self.hosts.iter().chain(&self.others);
        let is_hopeless = seen.clone().any(preflight::explains_outage)
            || seen.all(|host| host.plane.as_ref().is_none_or(|plane| plane.api_trouble.is_some()));
        let kubectl = Kubectl::find(node)?;
        let kubectl = if is_hopeless { kubectl.without_retries() } else { kubectl };
        let cluster = Cluster::observe(&kubectl)?;
        let from = upgrade::control_plane_versions(&self.hosts, &cluster)
            .into_iter()
            .min()
            .unwrap_or(self.version);
        let loses_apis = !release::removed_apis(from, self.version).is_empty();
        let of_cluster = cluster.configuration.text("/imageRepository");
        let repository =
            self.image_repository.as_deref().or(of_cluster).filter(|_| self.pulls_images);
        let route = route::route(&self.hosts, &cluster, &self.path, self.version);
        Ok(ApiState {
            unavailable_images: repository
                .map(|repository| registry::unavailable(node, repository, &route))
                .unwrap_or_default(),
            cluster,
            dns: Dns::observe(&kubectl)?,
            network: crate::cluster_record::ClusterRecord::observe(&kubectl)?.network,
            pods: kubectl.list(&drain::selected(
                drain::UNFINISHED_PODS,
                self.drain_pod_selector.as_deref(),
            ))?,
            budgets: kubectl.list(drain::BUDGETS)?,
            volume_kinds: usage::volume_kinds(&kubectl)?,
            deprecated_requests: if from.minor < self.version.minor {
                usage::deprecated_requests(&kubectl)?
            } else {
                Vec::new()
            },
            helm_releases: if loses_apis { usage::helm_releases(&kubectl)? } else { Vec::new() },
        })
    }

    /// The hosts are not looked at again here, so only what the API tells can change.
    fn may_recover(&self, preflight: &Preflight, findings: &[Finding]) -> bool {
        let blockers = overview::names_with(Verdict::Blocker, findings, self.consent());
        let is_cordoned =
            |live: &ApiState| live.cluster.nodes.iter().any(|node| node.cordon == Cordon::Ours);
        let is_unfinished = preflight.live.is_ok_and(is_cordoned)
            || self.hosts.iter().any(|host| host.unfinished.is_some());
        (self.disturbed || is_unfinished)
            && !blockers.is_empty()
            && blockers
                .iter()
                .all(|id| SYMPTOMS_IN_API.contains(id) || *id == FindingId::NowhereToGo)
    }

    fn report(&self, preflight: &Preflight, findings: &[Finding]) -> Result<Report> {
        let choices = Choices {
            batch: &self.batch,
            image_repository: self.image_repository.as_deref(),
            stamp: &backup::stamp(),
        };
        plan::add_to(Report::new(), &UpgradePlan::new(preflight, findings, &choices)?)
    }
}
