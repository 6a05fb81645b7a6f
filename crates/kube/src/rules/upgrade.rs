//! Whether a cluster can go to a version, and what each node must do to get there.

use std::collections::HashMap;

use serde::Serialize;

use super::{Finding, FindingId, some_of};
use crate::kubeadm::Verb;
use crate::observe::{COMPONENTS, Cluster, ClusterNode, Cordon, Host, Membership, nodes_left_out};
use crate::version::Version;

/// What one host has left to do.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Work {
    pub kubeadm: Option<Verb>,
    pub kubelet: bool,
    pub uncordon: bool,
}

impl Work {
    pub fn is_done(&self) -> bool {
        *self == Self::default()
    }
}

pub fn needs_kubelet(host: &Host, target: Version) -> bool {
    host.running_kubelet != Some(target) || host.version_of("kubelet") != Some(target)
}

/// Whether `kubeadm upgrade apply` is still to run. It upgrades the add-ons last, so if it failed
/// there, the only sign is an old kube-proxy.
pub fn needs_apply(cluster: &Cluster, target: Version) -> bool {
    cluster.configuration.version() != Some(target)
        || (cluster.api_servers().all(|(_, version)| version == Some(target))
            && cluster.proxy_version().is_some_and(|version| version < target))
}

pub fn kubeadm_step(host: &Host, needs_apply: bool, target: Version) -> Option<Verb> {
    let behind = if host.control_plane {
        host.manifests.values().any(|version| *version != Some(target))
    } else {
        needs_kubelet(host, target)
    };
    if host.control_plane && (needs_apply || host.unfinished == Some(Verb::UpgradeApply)) {
        Some(Verb::UpgradeApply)
    } else if behind || host.unfinished.is_some() {
        Some(Verb::UpgradeNode)
    } else {
        None
    }
}

/// The work of each of `hosts`, which come in the order in which they are upgraded.
pub fn work(hosts: &[Host], cluster: &Cluster, target: Version) -> Vec<Work> {
    let mut needs_apply = needs_apply(cluster, target);
    let nodes = cluster.nodes_by_name();
    let work = hosts.iter().map(|host| {
        let kubeadm = kubeadm_step(host, needs_apply, target);
        // Only the first control plane runs `upgrade apply`.
        if host.control_plane {
            needs_apply = false;
        }
        let node = nodes.get(host.node_name.as_str());
        let uncordon = node.is_some_and(|node| node.cordon == Cordon::Ours);
        Work { kubeadm, kubelet: needs_kubelet(host, target), uncordon }
    });
    work.collect()
}

/// The nodes whose API server a kubelet of `target` would be ahead of.
pub fn api_servers_behind(cluster: &Cluster, target: Version) -> Vec<&str> {
    let behind = cluster.api_servers().filter(|(_, version)| *version < Some(target));
    behind.map(|(name, _)| name).collect()
}

/// `hosts` are those in the run; `control_planes` is the inventory's group.
pub fn findings(
    hosts: &[Host],
    control_planes: &[String],
    cluster: &Cluster,
    target: Version,
) -> Vec<Finding> {
    let mut findings: Vec<_> = version_step(hosts, cluster, target).into_iter().collect();
    findings.extend(host_findings(hosts, control_planes, cluster));
    let is_in_run = |name: &str| hosts.iter().any(|host| host.node_name == name);
    let mut left_out = api_servers_behind(cluster, target);
    left_out.retain(|name| !is_in_run(name));
    if !left_out.is_empty() {
        findings.push(Finding::new(
            FindingId::ControlPlaneLeftOut,
            format!(
                "The API server on {} is not at {target}, nor in this run",
                left_out.join(", ")
            ),
            "Put every control plane in kube_control_plane, and in --limit until all are upgraded",
        ).so("A new kubelet would be ahead of that API server"));
    }
    for node in &cluster.nodes {
        let name = &node.name;
        findings.extend(kubelet_lag(node, target));
        // A node that muster cordoned is where an earlier run stopped, so it may well be down.
        if !node.ready && node.cordon != Cordon::Ours {
            findings.push(
                Finding::new(
                    FindingId::NodeNotReady,
                    format!("{name} is not Ready ({})", node.condition.trim_end_matches('.')),
                    "Repair the node or delete it from the cluster",
                )
                .so(
                    "kube-proxy cannot roll out, and kubeadm refuses a control plane in that state",
                ),
            );
        }
    }
    findings
}

/// Judges the version steps after the first. The hosts in the run keep up with those, so only a
/// node outside it can fall too far behind.
pub fn later_findings(
    hosts: &[Host],
    cluster: &Cluster,
    first: Version,
    later: &[Version],
) -> Vec<Finding> {
    let steps = [&first].into_iter().chain(later).zip(later);
    let mut findings: Vec<_> = steps.filter_map(|(from, to)| skipped_minor(*from, *to)).collect();
    let left_out = nodes_left_out(&cluster.nodes, hosts);
    let unreported = left_out.filter(|node| kubelet_lag(node, first).is_none());
    findings.extend(unreported.filter_map(|node| kubelet_lag(node, *later.last()?)));
    findings
}

fn kubelet_lag(node: &ClusterNode, target: Version) -> Option<Finding> {
    // kubeadm accepted only one minor of lag before 1.29.
    let tolerated_lag = if target.minor >= 29 { 3 } else { 1 };
    let kubelet = node.kubelet?;
    if kubelet.minor + tolerated_lag >= target.minor {
        return None;
    }
    let evidence = format!("The kubelet on {}, {kubelet}, is too far behind {target}", node.name);
    let finding = Finding::new(
        FindingId::KubeletTooOld,
        evidence,
        "Bring it to the control plane's version first",
    );
    Some(finding.so("The version skew policy forbids it, and kubeadm would refuse"))
}

fn skipped_minor(from: Version, to: Version) -> Option<Finding> {
    let skipped = some_of(from.minors_skipped_to(to).map(|minor| format!("1.{minor}")))?;
    let evidence = format!("Going from {from} to {to} would skip a minor version");
    let advice = format!("List a release of each of these in kube_upgrade_path: {skipped}");
    Some(Finding::new(FindingId::MinorSkipped, evidence, advice).so("kubeadm would refuse"))
}

/// Every version that a part of the control plane runs, or is set to run.
pub fn control_plane_versions(hosts: &[Host], cluster: &Cluster) -> Vec<Version> {
    (cluster.api_servers().map(|(_, version)| version))
        .chain(hosts.iter().flat_map(|host| host.manifests.values().copied()))
        .chain([cluster.configuration.version()])
        .flatten()
        .collect()
}

fn version_step(hosts: &[Host], cluster: &Cluster, target: Version) -> Option<Finding> {
    let control_plane = control_plane_versions(hosts, cluster);
    let Some(oldest) = control_plane.iter().copied().min() else {
        let advice = "Check kubernetesVersion in the ConfigMap kube-system/kubeadm-config";
        return Some(
            Finding::new(FindingId::VersionUnknown, "The cluster names no version", advice)
                .so("No step can be planned"),
        );
    };
    let kubelets = cluster.nodes.iter().filter_map(|node| node.kubelet);
    let newest = kubelets.chain(control_plane).max().unwrap_or(oldest);
    if oldest < Version::OLDEST_SUPPORTED {
        let evidence = format!("The cluster is at {oldest}, and muster handles 1.24 and later");
        Some(
            Finding::new(
                FindingId::ClusterTooOld,
                evidence,
                "Bring it to 1.24 with kubeadm itself",
            )
            .so("muster's checks do not cover it"),
        )
    } else if newest > target {
        let evidence = format!("Part of the cluster is at {newest}, which is newer than {target}");
        Some(
            Finding::new(
                FindingId::Downgrade,
                evidence,
                format!("Set kube_version to {newest} or later, or go back with rollback.yml"),
            )
            .so("kubeadm cannot downgrade"),
        )
    } else {
        skipped_minor(oldest, target)
    }
}

/// Whether the inventory puts a joined host in the group that it belongs in.
pub fn role_mismatch(host: &Host, control_planes: &[String]) -> Option<Finding> {
    let evidence = match (control_planes.contains(&host.name), host.control_plane) {
        (true, false) => "is in kube_control_plane, but has no control plane manifests",
        (false, true) => "runs a control plane, but is not in kube_control_plane",
        _ => return None,
    };
    Some(
        Finding::new(
            FindingId::RoleMismatch,
            format!("{} {evidence}", host.name),
            "Correct the inventory",
        )
        .so("It would be handled out of turn"),
    )
}

/// The first reason, for each host that has one, why it cannot be upgraded.
pub fn host_findings(hosts: &[Host], control_planes: &[String], cluster: &Cluster) -> Vec<Finding> {
    let (nodes, mut first_hosts) = (cluster.nodes_by_name(), HashMap::new());
    let mut findings = Vec::new();
    for host in hosts {
        let node_name = host.node_name.as_str();
        let twin = first_hosts.get(node_name).copied();
        findings.extend(host_finding(host, nodes.contains_key(node_name), twin, control_planes));
        first_hosts.entry(node_name).or_insert(host);
    }
    findings
}

/// `twin` is an earlier host that calls itself the same node.
fn host_finding(
    host: &Host,
    is_a_node: bool,
    twin: Option<&Host>,
    control_planes: &[String],
) -> Option<Finding> {
    let Host { name, node_name, .. } = host;
    let lacking = COMPONENTS.into_iter().find(|component| !host.manifests.contains_key(*component));
    let (id, evidence, advice) = if host.membership != Membership::Joined {
        let advice = "Join it with install.yml, or leave it out with --limit";
        (FindingId::NotJoined, format!("{name} has not joined a cluster"), advice)
    } else if !is_a_node {
        let evidence =
            format!("{name} calls itself {node_name}, and this cluster has no such node");
        (FindingId::NotAMember, evidence, "Check that the inventory holds one cluster")
    } else if let Some(twin) = twin {
        let evidence = format!("{} and {name} are both the node {node_name}", twin.name);
        (FindingId::DuplicateNode, evidence, "List each machine once")
    } else if let Some(finding) = role_mismatch(host, control_planes) {
        return Some(finding);
    } else if host.control_plane
        && let Some(component) = lacking
    {
        let evidence = format!("{name} lacks /etc/kubernetes/manifests/{component}.yaml");
        (FindingId::ManifestMissing, evidence, "Restore it, perhaps from /etc/kubernetes/tmp")
    } else if !host.has_kubelet_unit || !host.programs.contains_key("kubelet") {
        let evidence = format!("{name} has no kubelet.service whose program can be found");
        (
            FindingId::KubeletNotFound,
            evidence,
            "muster restarts the kubelet through that systemd unit",
        )
    } else if host.runtime.is_none() {
        let evidence = format!("No container runtime answers CRI v1 on {name}");
        (FindingId::RuntimeSilent, evidence, "Start it; containerd must be 1.6 or later")
    } else {
        return None;
    };
    Some(Finding::new(id, evidence, advice).so("That host cannot be upgraded"))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, names, version};
    use super::*;

    type Change = fn(&mut Site);

    fn findings_of(site: &Site, target: &str) -> Vec<&'static str> {
        names(&findings(&site.hosts, &site.control_planes, &site.cluster, version(target)))
    }

    #[test]
    fn versions_move_one_minor_forward() {
        for (from, to, expected) in [
            ("1.33.4", "1.33.4", &[][..]),
            ("1.33.4", "1.33.10", &[]),
            ("1.33.4", "1.34.0", &[]),
            ("1.24.0", "1.25.0", &[]),
            ("1.32.3", "1.34.3", &["minor-skipped"]),
            ("1.33.4", "1.33.3", &["downgrade"]),
            ("1.23.17", "1.24.0", &["cluster-too-old"]),
        ] {
            assert_eq!(findings_of(&Site::at(from), to), expected, "{from} to {to}");
        }
    }

    #[test]
    fn kubelets_may_trail_as_far_as_kubeadm_allows() {
        for (from, kubelet, to, expected) in [
            ("1.33.4", "1.31.0", "1.34.3", &[][..]),
            ("1.33.4", "1.30.9", "1.34.3", &["kubelet-too-old"]),
            ("1.27.1", "1.26.9", "1.28.3", &["kubelet-too-old"]),
            ("1.33.4", "1.34.4", "1.34.3", &["downgrade"]),
        ] {
            let mut site = Site::at(from);
            site.set_kubelet(2, kubelet);
            assert_eq!(findings_of(&site, to), expected, "{kubelet} for {to}");
        }
    }

    #[test]
    fn a_node_outside_the_run_must_not_fall_too_far_behind_on_the_way() {
        let (mut site, later) = (Site::at("1.31.0"), ["1.33.0", "1.34.0", "1.35.0"].map(version));
        let found = |site: &Site| {
            names(&later_findings(&site.hosts, &site.cluster, version("1.32.0"), &later))
        };
        assert!(found(&site).is_empty());
        site.hosts.truncate(2);
        assert_eq!(found(&site), ["kubelet-too-old"]);
    }

    #[test]
    fn faults_are_named() {
        let cases: [(Change, &[&str]); 12] = [
            (|site| site.hosts[2].membership = Membership::Empty, &["not-joined"]),
            (|site| site.hosts[2].node_name = "other".into(), &["not-a-member"]),
            (|site| site.hosts.push(site.hosts[2].clone()), &["duplicate-node"]),
            (|site| site.control_planes.truncate(1), &["role-mismatch"]),
            (|site| site.control_planes.push("w1".into()), &["role-mismatch"]),
            (
                |site| site.hosts[0].manifests.retain(|name, _| name != "kube-scheduler"),
                &["manifest-missing"],
            ),
            (|site| site.hosts[2].has_kubelet_unit = false, &["kubelet-not-found"]),
            (|site| site.hosts[2].runtime = None, &["runtime-silent"]),
            (|site| site.cluster.nodes[2].ready = false, &["node-not-ready"]),
            (|site| site.hosts.retain(|host| host.name != "cp2"), &["control-plane-left-out"]),
            (|site| site.hosts.retain(|host| host.name != "w1"), &[]),
            (
                |site| {
                    site.cluster.nodes[2].ready = false;
                    site.cluster.nodes[2].cordon = Cordon::Ours;
                },
                &[],
            ),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut site = Site::at("1.33.4");
            change(&mut site);
            assert_eq!(findings_of(&site, "1.34.3"), expected, "case {index}");
        }
    }

    #[test]
    fn workers_may_follow_alone_once_every_api_server_is_new() {
        let mut site = Site::at("1.34.3");
        site.set_kubelet(2, "1.33.4");
        site.hosts.drain(..2);
        assert!(findings_of(&site, "1.34.3").is_empty());
        site.cluster.static_pods.retain(|pod| pod.spec.node_name != "node-cp2");
        assert_eq!(findings_of(&site, "1.34.3"), ["control-plane-left-out"]);
    }

    #[test]
    fn a_kubelet_is_asked_where_its_mirrors_are_missing_or_stale() {
        let cases: [(Change, &[&str]); 4] = [
            (|_| {}, &[]),
            (|site| drop(site.cluster.static_pods.remove(0)), &["node-cp1"]),
            (|site| site.set_control_plane(1, "1.33.4"), &["node-cp2"]),
            (
                |site| (site.cluster.static_pods, site.cluster.nodes[0].ready) = (vec![], false),
                &["node-cp2"],
            ),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut site = Site::at("1.34.3");
            change(&mut site);
            assert_eq!(site.cluster.with_doubtful_mirrors(), expected, "case {index}");
        }
    }

    #[test]
    fn a_run_goes_on_from_wherever_the_last_one_stopped() {
        let left = |site: &Site| {
            let work = work(&site.hosts, &site.cluster, version("1.34.3"));
            let words = work.iter().map(|work| {
                let mut words: Vec<_> =
                    work.kubeadm.iter().map(|verb| &verb.words()[8..]).collect();
                words.extend(work.kubelet.then_some("kubelet"));
                words.extend(work.uncordon.then_some("uncordon"));
                words.join("+")
            });
            words.collect::<Vec<_>>().join(",")
        };
        let stages: [(Change, &str); 12] = [
            (|_| {}, "apply+kubelet,node+kubelet,node+kubelet"),
            (|site| site.set_control_plane(0, "1.34.3"), "apply+kubelet,node+kubelet,node+kubelet"),
            (|site| site.set_configured("1.34.3"), "kubelet,node+kubelet,node+kubelet"),
            (
                |site| site.hosts[0].unfinished = Some(Verb::UpgradeApply),
                "apply+kubelet,node+kubelet,node+kubelet",
            ),
            (|site| site.hosts[0].unfinished = None, "kubelet,node+kubelet,node+kubelet"),
            (|site| site.set_control_plane(1, "1.34.3"), "apply+kubelet,kubelet,node+kubelet"),
            (|site| site.set_proxy("1.34.3"), "kubelet,kubelet,node+kubelet"),
            (|site| (0..3).for_each(|index| site.set_kubelet(index, "1.34.3")), ",,"),
            (|site| site.cluster.nodes[2].cordon = Cordon::Operators, ",,"),
            (|site| site.cluster.nodes[2].cordon = Cordon::Ours, ",,uncordon"),
            (
                |site| site.hosts[2].running_kubelet = Some(version("1.33.4")),
                ",,node+kubelet+uncordon",
            ),
            (|site| site.hosts[2].running_kubelet = None, ",,node+kubelet+uncordon"),
        ];
        let mut site = Site::at("1.33.4");
        for (index, (change, expected)) in stages.into_iter().enumerate() {
            change(&mut site);
            assert_eq!(left(&site), expected, "stage {index}");
            assert!(findings_of(&site, "1.34.3").is_empty(), "stage {index}");
        }
    }
}
