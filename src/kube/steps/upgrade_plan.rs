use std::collections::BTreeMap;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{read_only, to_value};
use crate::kube::api::Kubectl;
use crate::kube::backup::{self, Label};
use crate::kube::observe::{Cluster, Cordon, Dns, Host, PROGRAMS, kubelet, registry, usage};
use crate::kube::rules::preflight::{self, Live, SYMPTOMS_IN_API, Survey};
use crate::kube::rules::route::{self, BatchSize};
use crate::kube::rules::upgrade::{self, Work};
use crate::kube::rules::{Consent, Finding, FindingId, Verdict, dns, drain, release};
use crate::kube::version::Version;
use crate::kube::{kubeadm, overview};
use crate::module::{Node, Report, Result};

const STATE_FORMAT: u32 = 1;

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
/// finding: it returns the `report` as lines, the `findings` alone, the names of the `blockers`, and
/// the `repairs` that each host needs. If the API answers, it also returns the `steps` still to go
/// through, their `plans`, the first plan's fields at the top, and a `state` for `muster bundle create`.
///
/// ```yaml
/// - kube_upgrade_plan:
///     version: 1.34.3
///     hosts: ["{{ kube_self.host }}"]
///     control_planes: [cp1]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UpgradePlan {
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

read_only!(UpgradePlan);

impl UpgradePlan {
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
            let survey = Survey {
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
            let findings = survey.findings();
            if start.elapsed().as_secs() >= self.settle || !self.may_recover(&survey, &findings) {
                return self.report(&survey, &findings);
            }
            std::thread::sleep(std::time::Duration::from_secs(2));
        }
    }

    fn observe(&self, node: &Node) -> Result<Live> {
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
        Ok(Live {
            unavailable_images: repository
                .map(|repository| registry::unavailable(node, repository, &route))
                .unwrap_or_default(),
            cluster,
            dns: Dns::observe(&kubectl)?,
            pods: kubectl.list(&drain::selected(
                drain::UNFINISHED_PODS,
                self.drain_pod_selector.as_deref(),
            ))?,
            budgets: kubectl.list("/apis/policy/v1/poddisruptionbudgets")?,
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
    fn may_recover(&self, survey: &Survey, findings: &[Finding]) -> bool {
        let blockers = overview::names_with(Verdict::Blocker, findings, self.consent());
        let is_cordoned =
            |live: &Live| live.cluster.members.iter().any(|member| member.cordon == Cordon::Ours);
        let is_unfinished = survey.live.is_ok_and(is_cordoned)
            || self.hosts.iter().any(|host| host.unfinished.is_some());
        (self.disturbed || is_unfinished)
            && !blockers.is_empty()
            && blockers
                .iter()
                .all(|id| SYMPTOMS_IN_API.contains(id) || *id == FindingId::NowhereToGo)
    }

    fn report(&self, survey: &Survey, findings: &[Finding]) -> Result<Report> {
        let consent = self.consent();
        let mut repairs: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for finding in findings.iter().filter(|finding| finding.verdict(consent) == Verdict::Repair)
        {
            finding
                .host
                .iter()
                .for_each(|host| repairs.entry(host).or_default().push(finding.id.name()));
        }
        let mut result = json!({
            "version": self.version,
            "findings": overview::findings(findings, consent),
            "blockers": overview::names_with(Verdict::Blocker, findings, consent),
            "repairs": repairs,
            "pending": false,
            "steps": [],
            "plans": [],
        });
        let mut parts = vec![overview::nodes(survey), overview::health(survey)];
        match survey.live {
            Err(_) => parts.push(vec![format!(
                "The way to {} is planned once the API answers.",
                self.version
            )]),
            Ok(live) => {
                let work = upgrade::work(&self.hosts, &live.cluster, survey.first);
                parts.push(overview::plan(survey, live, &work));
                let mut plans = vec![self.plan_of(survey.first, &work, live)?];
                for version in survey.later {
                    let all = |host: &Host| Work {
                        kubeadm: upgrade::kubeadm_step(host, false, *version),
                        kubelet: true,
                        uncordon: false,
                    };
                    plans.push(self.plan_of(
                        *version,
                        &self.hosts.iter().map(all).collect::<Vec<_>>(),
                        live,
                    )?);
                }
                for (field, value) in plans[0].as_object().into_iter().flatten() {
                    result[field] = value.clone();
                }
                result["version"] = json!(self.version);
                plans.retain(|plan| plan["pending"] == true);
                result["steps"] = plans.iter().map(|plan| plan["version"].clone()).collect();
                result["state"] = self.state(live, &result["steps"]);
                result["plans"] = plans.into();
                result["feature_gates"] = feature_gates(live).into();
            }
        }
        parts.push(overview::findings(findings, consent));
        result["report"] = parts.join(&String::new()).into();
        let mut report = Report::new();
        for (field, value) in result.as_object().into_iter().flatten() {
            report.set(field, to_value(value)?);
        }
        Ok(report)
    }

    fn plan_of(&self, version: Version, work: &[Work], live: &Live) -> Result<Json> {
        let hosts = || self.hosts.iter().zip(work);
        let names = |wanted: &dyn Fn(&Host, &Work) -> bool| -> Vec<&str> {
            hosts()
                .filter(|(host, work)| wanted(host, work))
                .map(|(host, _)| host.name.as_str())
                .collect()
        };
        let pending = !work.iter().all(Work::is_done);
        // Every host needs kubeadm, to name its images. A host without kubectl is not given one.
        let lacking = |as_packages: bool| -> BTreeMap<&str, Vec<&str>> {
            let of_host = |host: &Host, work: &Work| {
                let wanted = PROGRAMS.into_iter().filter(|name| {
                    let is_packaged = self.programs_from == Source::Auto
                        && host.machine.packaged.iter().any(|own| own == name);
                    pending
                        && is_packaged == as_packages
                        && host.version_of(name) != Some(version)
                        && (*name == "kubeadm"
                            || (work.kubelet && host.programs.contains_key(*name)))
                });
                wanted.collect()
            };
            hosts().map(|(host, work)| (host.name.as_str(), of_host(host, work))).collect()
        };
        let control_planes = names(&|host, work| host.control_plane && work.kubeadm.is_some());
        let workers = names(&|host, work| !host.control_plane && !work.is_done());
        let versions = upgrade::control_plane_versions(&self.hosts, &live.cluster);
        let from = versions.iter().copied().min().unwrap_or(version);
        let restore_point = !control_planes.is_empty()
            && from < version
            && versions.iter().all(|other| *other == from);
        Ok(json!({
            "version": version,
            "pending": pending,
            "stage": lacking(false),
            "packages": lacking(true),
            "unused_addons": dns::unused_addons(&live.dns, &live.cluster, self.dns_managed_by, version),
            "configuration": live.cluster.configuration,
            "backup": Label { name: format!("{}-{from}", backup::stamp()), from, to: version, restore_point },
            "touched": names(&|_, work| !work.is_done()),
            "control_planes": control_planes,
            "kubelets": names(&|host, work| host.control_plane && (work.kubelet || work.uncordon)),
            "workers": route::batches(&workers, &self.batch)?,
            "cordoned": names(&|_, work| work.uncordon),
        }))
    }

    fn state(&self, live: &Live, steps: &Json) -> Json {
        let Cluster { members, configuration, .. } = &live.cluster;
        let kubelets = members.iter().filter_map(|member| member.kubelet);
        let seen: Vec<_> = self.hosts.iter().chain(&self.others).collect();
        let described = members.iter().map(|member| {
            let host = seen.iter().find(|host| host.node_name == member.name);
            json!({
                "name": host.map_or(&member.name, |host| &host.name),
                "architecture": member.architecture,
                "kubelet": member.kubelet,
            })
        });
        json!({
            "format": STATE_FORMAT,
            "version": kubelets.chain(upgrade::control_plane_versions(&self.hosts, &live.cluster)).min(),
            "steps": steps,
            "configuration": configuration,
            "unused_addons": dns::unused_addons(&live.dns, &live.cluster, self.dns_managed_by, self.version),
            "hosts": described.collect::<Vec<_>>(),
        })
    }
}

/// Those that kubeadm will give the components and the kubelets, as `NAME=VALUE`.
fn feature_gates(live: &Live) -> Vec<String> {
    let components = ["/apiServer", "/controllerManager", "/scheduler"].into_iter();
    let arguments =
        components.flat_map(|component| live.cluster.configuration.extra_arguments(component));
    let lists: Vec<_> =
        arguments.filter(|(name, _)| name == "feature-gates").map(|(_, gates)| gates).collect();
    let of_kubelets = kubelet::feature_gates_in(&live.dns.kubelet_settings);
    lists.iter().flat_map(|list| list.split(',')).map(str::to_owned).chain(of_kubelets).collect()
}
