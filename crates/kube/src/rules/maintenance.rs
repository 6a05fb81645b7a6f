//! Whether a cluster can bear work on its nodes that leaves its version as it is.

use super::preflight::Preflight;
use super::{Finding, FindingId, certificates, drain, etcd, plane, some_of, upgrade};
use crate::etcd::View;
use crate::observe::{Cordon, Host, address};

/// What the work does to a node.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disruption {
    /// Its services restart, and its pods run on.
    #[default]
    Restart,
    Drain,
    /// It is drained, and may be rebooted.
    Reboot,
}

/// What is wrong with the cluster as it is. Of `survey`, the versions are not read.
pub fn health_findings(survey: &Preflight) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, reason) in survey.unseen {
        let evidence = format!("{name} could not be looked at ({reason})");
        let advice = "Mend the connection, or leave a worker out with --limit";
        findings.push(
            Finding::new(FindingId::HostUnreachable, evidence, advice).so("It cannot be judged"),
        );
    }
    let seen: Vec<_> = survey.hosts.iter().chain(survey.others).collect();
    for mut finding in seen.iter().flat_map(|host| certificates::findings(host)) {
        finding.forgo_repair("renew-certs.yml does that");
        findings.push(finding);
    }
    let stacked = seen.iter().find_map(|host| host.plane.as_ref()?.stacked.as_ref());
    findings.extend(etcd::health_findings(&survey.etcd(), stacked));
    let cluster = match survey.live {
        Ok(live) => &live.cluster,
        Err(error) => return [plane::api_down(error, &seen)].into_iter().chain(findings).collect(),
    };
    findings.extend(seen.iter().filter_map(|host| plane::health_finding(host)));
    findings.extend(upgrade::host_findings(survey.hosts, survey.control_planes, cluster));
    let versions = upgrade::control_plane_versions(survey.hosts, cluster);
    if versions.iter().any(|it| *it != versions[0])
        || seen.iter().any(|host| host.unfinished.is_some())
    {
        let evidence = "An upgrade of the cluster has stopped half-way";
        let finding = Finding::new(
            FindingId::UpgradeUnfinished,
            evidence,
            "Run upgrade.yml or rollback.yml first",
        );
        findings.push(finding.so("A second change would hide what went wrong"));
    }
    // A node that muster cordoned is where an earlier run stopped.
    let down = cluster.nodes.iter().filter(|node| !node.ready && node.cordon != Cordon::Ours);
    if let Some(names) = some_of(down.map(|node| &node.name)) {
        let finding = Finding::new(
            FindingId::NodeNotReady,
            format!("These nodes are not Ready: {names}"),
            "Repair or remove them",
        );
        findings.push(
            finding.so("The cluster has less room than it seems to, and a rollout cannot end"),
        );
    }
    findings
}

/// What stands against doing such work on the hosts that are `due`.
pub fn work_findings(survey: &Preflight, due: &[&Host], disruption: Disruption) -> Vec<Finding> {
    let mut findings = Vec::new();
    let Ok(live) = survey.live else { return findings };
    let names: Vec<_> = due.iter().map(|host| host.node_name.as_str()).collect();
    if disruption >= Disruption::Drain && !due.is_empty() {
        findings.extend(drain::destination_finding(&live.cluster.nodes, &names));
        if live.cluster.nodes.len() > 1 {
            findings.extend(drain::findings(&live.pods, &live.budgets, &names, survey.consent));
        }
    }
    let view = survey.etcd();
    let members =
        some_of(due.iter().filter(|host| runs_member(host, &view)).map(|host| &host.name));
    if let Some(hosts) =
        members.filter(|_| disruption == Disruption::Reboot && view.members.len() < 3)
    {
        let evidence = format!("etcd has fewer than three members, and {hosts} may be rebooted");
        let advice = "Add control planes, or set kube_patch_reboot to `never`";
        findings.push(
            Finding::new(FindingId::QuorumLost, evidence, advice)
                .so("The API is down until it is back; pods elsewhere run on"),
        );
    }
    findings
}

/// Whether an etcd member runs on it, stacked or as a service.
pub fn runs_member(host: &Host, view: &View) -> bool {
    let names = [
        Some(&host.node_name),
        Some(&host.machine.host_name),
        host.address.as_ref(),
        host.address6.as_ref(),
    ];
    let mut urls =
        view.members.iter().flat_map(|member| member.peer_urls.iter().chain(&member.client_urls));
    host.machine.runs_etcd_service
        || host.plane.as_ref().is_some_and(|plane| plane.stacked.is_some())
        || urls.any(|url| address::host_of(url).is_some_and(|it| names.contains(&Some(&it))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubeadm::Verb;
    use crate::rules::fixtures::{Site, verdicts, version};
    use crate::rules::preflight::ApiState;

    fn judge(spoil: fn(&mut Site), due: &[usize], disruption: Disruption) -> String {
        let mut site = Site::at("1.33.4");
        spoil(&mut site);
        let live = ApiState { cluster: std::mem::take(&mut site.cluster), ..ApiState::default() };
        let survey = Preflight::of_present(
            &site.hosts,
            &[],
            &site.unseen,
            &site.control_planes,
            Ok(&live),
            &[],
        );
        assert_eq!(survey.first, version("1.33.4"));
        let due: Vec<_> = due.iter().map(|index| &site.hosts[*index]).collect();
        let mut findings = health_findings(&survey);
        findings.extend(work_findings(&survey, &due, disruption));
        verdicts(&findings)
    }

    #[test]
    fn a_reboot_must_leave_a_quorum() {
        assert_eq!(judge(|_| {}, &[0, 2], Disruption::Drain), "");
        assert_eq!(judge(|_| {}, &[2], Disruption::Reboot), "");
        assert_eq!(judge(|_| {}, &[0], Disruption::Reboot), "Waived quorum-lost");
        let on_worker = |site: &mut Site| site.hosts[2].machine.runs_etcd_service = true;
        assert_eq!(judge(on_worker, &[2], Disruption::Reboot), "Waived quorum-lost");
    }

    #[test]
    fn an_unhealthy_cluster_gets_no_work() {
        type Fault = fn(&mut Site);
        let rows: [(Fault, &str); 4] = [
            (|site| site.cluster.nodes[2].ready = false, "Waived node-not-ready"),
            (
                |site| site.hosts[2].unfinished = Some(Verb::UpgradeNode),
                "Blocker upgrade-unfinished",
            ),
            (|site| site.unseen.push(("w9".into(), "refused".into())), "Blocker host-unreachable"),
            (
                |site| (0..2).for_each(|index| drop(site.plane(index).etcd.healthy.pop())),
                "Blocker etcd-member-down",
            ),
        ];
        for (spoil, expected) in rows {
            assert_eq!(judge(spoil, &[0], Disruption::Restart), expected);
        }
    }
}
