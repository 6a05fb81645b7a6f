//! All the rules together: from what was seen of a cluster to every finding about its upgrade.

use std::collections::BTreeSet;

use super::upgrade::{self, Work};
use super::{
    Consent, Finding, FindingId, Verdict, certificates, coredns, dns, drain, etcd, kubelet,
    machine, plane, release, some_of,
};
use crate::api::objects::{Budget, Pod};
use crate::etcd::View;
use crate::observe::registry::Obstacle;
use crate::observe::{Cluster, Configuration, Dns, Host, nodes_left_out};
use crate::version::Version;

/// These stop a control plane, and waiting does not mend them.
const CAUSES: [FindingId; 2] = [FindingId::CertificateExpired, FindingId::EtcdTlsMismatch];
/// These follow from a control plane that is down, or has only just restarted.
const SYMPTOMS_ON_HOSTS: [FindingId; 3] =
    [FindingId::ApiDown, FindingId::ControlPlaneUnhealthy, FindingId::EtcdMemberDown];
pub const SYMPTOMS_IN_API: [FindingId; 3] =
    [FindingId::NodeNotReady, FindingId::DnsDown, FindingId::DisruptionBudget];

/// What the API server said.
#[derive(Default)]
pub struct ApiState {
    pub cluster: Cluster,
    pub dns: Dns,
    pub network: Option<crate::network::Installed>,
    pub pods: Vec<Pod>,
    pub budgets: Vec<Budget>,
    pub volume_kinds: BTreeSet<String>,
    pub deprecated_requests: Vec<String>,
    pub helm_releases: Vec<(String, BTreeSet<String>)>,
    /// This comes from the registry that the cluster's configuration names.
    pub unavailable_images: Vec<(String, Obstacle)>,
}

pub struct Preflight<'a> {
    /// The hosts in the run, in the order in which they are upgraded.
    pub hosts: &'a [Host],
    /// The control planes outside it.
    pub others: &'a [Host],
    /// The hosts in the run that could not be examined, by inventory name, with the reason.
    pub unseen: &'a [(String, String)],
    /// The inventory's group `kube_control_plane`.
    pub control_planes: &'a [String],
    /// The error says why the API did not answer.
    pub live: Result<&'a ApiState, &'a str>,
    /// The version of the first step, and of those that follow it.
    pub first: Version,
    pub later: &'a [Version],
    pub dns_manager: dns::Manager,
    pub system_unverified: bool,
    /// Whether a program that a package owns is upgraded as that package.
    pub uses_packages: bool,
    pub consent: Consent<'a>,
}

/// Whether the host has a fault that stops its control plane.
pub fn explains_outage(host: &Host) -> bool {
    let mut findings = certificates::findings(host);
    findings.extend(etcd::member_findings(host, &Configuration::default()));
    findings.iter().any(|finding| CAUSES.contains(&finding.id))
}

impl<'a> Preflight<'a> {
    /// For judging a cluster at the version that it has.
    pub fn of_present(
        hosts: &'a [Host],
        others: &'a [Host],
        unseen: &'a [(String, String)],
        control_planes: &'a [String],
        live: Result<&'a ApiState, &'a str>,
        waive: &'a [String],
    ) -> Self {
        let version = live.ok().and_then(|live| live.cluster.configuration.version());
        Self {
            hosts,
            others,
            unseen,
            control_planes,
            live,
            first: version.unwrap_or(Version::OLDEST_SUPPORTED),
            later: &[],
            dns_manager: dns::Manager::Auto,
            system_unverified: false,
            uses_packages: false,
            consent: Consent { waive, repair: &[] },
        }
    }

    pub fn route(&self) -> Vec<Version> {
        [&[self.first], self.later].concat()
    }

    fn seen(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().chain(self.others)
    }

    pub fn etcd(&self) -> View {
        etcd::merged_view(self.seen().filter_map(|host| host.plane.as_ref()))
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, reason) in self.unseen {
            let evidence = format!("{name} could not be looked at ({reason})");
            let advice = "Mend the connection, or leave a worker out with --limit";
            findings.push(
                Finding::new(FindingId::HostUnreachable, evidence, advice)
                    .so("It can be neither judged nor upgraded"),
            );
        }
        let empty = Configuration::default();
        let configuration = self.live.map_or(&empty, |live| &live.cluster.configuration);
        for host in self.seen() {
            let mut own = certificates::findings(host);
            own.extend(etcd::member_findings(host, configuration));
            if self.others.iter().any(|other| other.name == host.name) {
                for finding in &mut own {
                    finding.forgo_repair("muster repairs only hosts that are in --limit");
                }
            }
            findings.extend(own);
        }
        let planes: Vec<_> = self.seen().filter_map(|host| host.plane.as_ref()).collect();
        if !planes.is_empty() {
            findings.extend(etcd::health_findings(
                &self.etcd(),
                planes.iter().find_map(|plane| plane.stacked.as_ref()),
            ));
        }
        match self.live {
            Err(error) => findings.push(plane::api_down(error, &self.seen().collect::<Vec<_>>())),
            Ok(live) => {
                findings.extend(self.seen().filter_map(plane::health_finding));
                findings.extend(upgrade::findings(
                    self.hosts,
                    self.control_planes,
                    &live.cluster,
                    self.first,
                ));
                findings.extend(upgrade::later_findings(
                    self.hosts,
                    &live.cluster,
                    self.first,
                    self.later,
                ));
                findings.extend(self.work_findings(live));
            }
        }
        // A cause hides its symptoms, because preflight runs again after the repair. A waived cause
        // is never repaired, so its symptoms must still stop the run.
        let is_waived = |finding: &Finding| {
            CAUSES.contains(&finding.id) && finding.verdict(self.consent) == Verdict::Waived
        };
        if self.seen().any(explains_outage) && !findings.iter().any(is_waived) {
            let symptoms = [SYMPTOMS_ON_HOSTS, SYMPTOMS_IN_API].concat();
            findings.retain(|finding| !symptoms.contains(&finding.id));
        }
        findings
    }

    /// Faults that matter only on the hosts that this run will change.
    fn work_findings(&self, live: &ApiState) -> Vec<Finding> {
        let ApiState { cluster, dns, .. } = live;
        let (route, view) = (self.route(), self.etcd());
        let target = self.later.last().copied().unwrap_or(self.first);
        let work = upgrade::work(self.hosts, cluster, self.first);
        let with = |wanted: fn(&Work) -> bool| -> Vec<&Host> {
            let chosen = self
                .hosts
                .iter()
                .zip(&work)
                .filter(|(_, work)| wanted(work) || !self.later.is_empty());
            chosen.map(|(host, _)| host).collect()
        };
        let (touched, drained) = (with(|work| work.kubeadm.is_some()), with(|work| work.kubelet));
        let needs = machine::Needs {
            route: &route,
            system_unverified: self.system_unverified,
            accepts_cgroup_v1: dns
                .kubelet_settings
                .get("failCgroupV1")
                .is_some_and(|fails| fails == "false"),
            snapshot_bytes: view.healthy.iter().map(|status| status.bytes).max().unwrap_or(0),
            volume_kinds: &live.volume_kinds,
        };
        let mut findings =
            dns::findings(dns, &cluster.configuration, self.dns_manager, &touched, self.first);
        for host in &touched {
            findings.extend(plane::manifest_findings(host, &cluster.configuration));
            findings.extend(kubelet::edit_finding(host, &dns.kubelet_settings));
            if self.uses_packages {
                findings.extend(machine::repository_finding(host));
            }
        }
        for host in &drained {
            findings.extend(kubelet::findings(host, &route));
            findings.extend(machine::findings(host, &needs));
        }
        let from = upgrade::control_plane_versions(self.hosts, cluster).into_iter().min();
        if let Some(from) = from
            && touched.iter().any(|host| host.control_plane)
        {
            findings.extend(self.control_plane_findings(live, from, target));
            findings.extend(machine::installer_finding(&touched, target));
        }
        let drained: Vec<_> = drained.iter().map(|host| host.node_name.as_str()).collect();
        if !drained.is_empty() {
            findings.extend(drain::destination_finding(&cluster.nodes, &drained));
            findings.extend(coredns::pod_finding(dns, &cluster.nodes));
        }
        if cluster.nodes.len() > 1 {
            findings.extend(drain::findings(&live.pods, &live.budgets, &drained, self.consent));
        }
        let left =
            nodes_left_out(&cluster.nodes, self.hosts).filter(|node| node.kubelet < Some(target));
        if let Some(names) = some_of(left.map(|node| &node.name)) {
            let evidence = format!("These nodes are not in this run: {names}");
            let advice = "Upgrade them in a later wave, or add them to the inventory";
            findings.push(
                Finding::new(FindingId::NodeLeftOut, evidence, advice)
                    .so(format!("Their kubelets stay behind {target}")),
            );
        }
        findings
    }

    /// Faults that matter only if the control plane is upgraded.
    fn control_plane_findings(
        &self,
        live: &ApiState,
        from: Version,
        target: Version,
    ) -> Vec<Finding> {
        let (ApiState { cluster, dns, .. }, view) = (live, self.etcd());
        let configuration = &cluster.configuration;
        let moves_etcd = configuration.has_stacked_etcd() && etcd::pinned(configuration).is_none();
        let leaves_dns = dns::is_left_alone(dns, configuration, self.dns_manager, self.first);
        let endpoint = configuration.text("/controlPlaneEndpoint");
        let mut findings = release::findings(configuration, &self.route());
        findings.extend(release::setting_findings(configuration, from, target));
        findings.extend(release::note_findings(from, target));
        findings.extend(release::unknown_finding(target));
        if moves_etcd {
            findings.extend(etcd::patch_finding(&view, from, target));
        }
        findings.extend(etcd::age_finding(&view, configuration, target));
        let pinned_dns = configuration.text("/dns/imageTag");
        findings.extend(coredns::age_finding(dns, leaves_dns, pinned_dns, target));
        let planes = cluster.control_planes();
        findings.extend(plane::endpoint_finding(endpoint, &planes, cluster.has_local_balancers()));
        findings.extend(release::image_finding(&live.unavailable_images));
        findings.extend(release::request_finding(&live.deprecated_requests, target));
        let removed_apis = release::removed_apis(from, target);
        findings.extend(release::helm_finding(&live.helm_releases, &removed_apis));
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{self, Site, verdicts, version};
    use super::*;

    fn judge(site: Site, route: &[&str], api_answers: bool) -> String {
        judge_waiving(site, route, api_answers, &[])
    }

    fn judge_waiving(
        mut site: Site,
        route: &[&str],
        api_answers: bool,
        waive: &[String],
    ) -> String {
        let route: Vec<_> = route.iter().map(|text| version(text)).collect();
        let live = ApiState {
            cluster: std::mem::take(&mut site.cluster),
            dns: fixtures::dns(),
            ..ApiState::default()
        };
        let preflight = Preflight {
            hosts: &site.hosts,
            others: &site.others,
            unseen: &site.unseen,
            control_planes: &site.control_planes,
            live: if api_answers { Ok(&live) } else { Err("refused") },
            first: route[0],
            later: &route[1..],
            dns_manager: dns::Manager::Auto,
            system_unverified: false,
            uses_packages: true,
            consent: Consent { waive, repair: &[] },
        };
        verdicts(&preflight.findings())
    }

    #[test]
    fn a_healthy_cluster_gives_no_finding() {
        for route in [&["1.33.4"][..], &["1.33.9"], &["1.34.3"], &["1.34.3", "1.35.1"]] {
            assert_eq!(judge(Site::at("1.33.4"), route, true), "", "{route:?}");
        }
    }

    #[test]
    fn every_fault_is_told_at_once_whether_its_node_is_in_the_run_or_not() {
        let mut site = Site::at("1.33.4");
        site.stacked(1).certified.truncate(1);
        site.hosts[0]
            .machine
            .kubelet_flags
            .insert("cloud-config".into(), "/etc/default/kubelet".into());
        site.hosts.truncate(2);
        site.unseen.push(("w1".into(), "no route".into()));
        site.cluster.nodes[2].ready = false;
        let expected = "Blocker host-unreachable, Repair etcd-certificate-address, Waived node-not-ready, \
                        Blocker kubelet-flag-removed, Warning node-left-out";
        assert_eq!(judge(site, &["1.34.3"], true), expected);
    }

    #[test]
    fn a_later_step_is_judged_before_the_first_begins() {
        let mut site = Site::at("1.33.4");
        site.hosts[2].machine.cgroup_v1 = true;
        site.hosts.iter_mut().for_each(|host| host.runtime = Some("containerd v2.3.4".into()));
        assert_eq!(
            judge(site, &["1.34.3", "1.36.1"], true),
            "Blocker minor-skipped, Waived cgroup-v1"
        );
    }

    #[test]
    fn with_the_api_down_a_cause_stands_in_for_its_symptoms() {
        assert_eq!(judge(Site::at("1.33.4"), &["1.34.3"], false), "Blocker api-down");
        let mut site = Site::at("1.33.4");
        site.plane(0).etcd_servers = vec!["http://127.0.0.1:2379".into()];
        assert_eq!(judge(site, &["1.34.3"], false), "Repair etcd-tls-mismatch");
    }

    #[test]
    fn waiving_a_cause_does_not_hide_that_the_api_is_down() {
        let mut site = Site::at("1.33.4");
        site.plane(0).etcd_servers = vec!["http://127.0.0.1:2379".into()];
        let found = judge_waiving(site, &["1.34.3"], false, &["etcd-tls-mismatch".into()]);
        assert_eq!(found, "Repair etcd-tls-mismatch, Blocker api-down");
    }

    #[test]
    fn a_control_plane_outside_the_run_is_judged_but_not_repaired() {
        let mut site = Site::at("1.34.3");
        site.stacked(1).certified.truncate(1);
        site.others = site.hosts.drain(..2).collect();
        assert_eq!(judge(site, &["1.34.3"], true), "Blocker etcd-certificate-address");
    }

    #[test]
    fn what_an_installer_left_behind_is_named() {
        let mut site = Site::at("1.33.4");
        site.hosts[0].machine.installer_files.insert("/k.yaml".into(), version("1.33.4"));
        site.hosts[2].machine.expired_keyrings.push("/k.gpg".into());
        site.cluster.configuration.0["dns"] = serde_json::json!({"imageTag": "1.9.3"});
        let expected = "Waived repository-key-expired, Warning coredns-outdated, Warning installer-files-stale";
        assert_eq!(judge(site, &["1.34.3"], true), expected);
    }
}
