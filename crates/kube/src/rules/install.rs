//! Whether to found a cluster, and which hosts may join one.

use super::upgrade::role_mismatch;
use super::{Finding, FindingId, plane, release};
use crate::observe::{Cluster, Host, Membership, PROGRAMS};
use crate::version::Version;

/// The file in /etc/cni/net.d that the role `muster_network` writes.
const BRIDGE_CONFIG: &str = "10-muster-bridge.conflist";

pub struct Site<'a> {
    /// The hosts in the run.
    pub hosts: &'a [Host],
    /// Control planes outside the run that could be reached.
    pub others: &'a [Host],
    /// The inventory's group `kube_control_plane`.
    pub control_planes: &'a [String],
    /// None unless some control plane has joined.
    pub cluster: Option<&'a Cluster>,
}

impl Site<'_> {
    fn seen(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().chain(self.others)
    }

    pub fn newcomers(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter().filter(|host| host.membership == Membership::Empty)
    }

    fn new_control_planes(&self) -> impl Iterator<Item = &Host> {
        self.newcomers().filter(|host| self.control_planes.contains(&host.name))
    }

    /// The host to run `kubeadm init` on, if the findings allow it.
    pub fn founder(&self) -> Option<&Host> {
        if self.cluster.is_some() {
            return None;
        }
        let in_run = |name: &String| self.newcomers().find(|host| host.name == *name);
        self.control_planes.iter().find_map(in_run)
    }

    /// A live cluster's version overrides the inventory's.
    pub fn version(&self, wanted: Version) -> Version {
        self.cluster.and_then(|cluster| cluster.configuration.version()).unwrap_or(wanted)
    }

    /// The configuration of a pod network that is not ours, on a live cluster.
    pub fn foreign_network(&self) -> Option<&str> {
        let joined = self.seen().filter(|host| host.membership == Membership::Joined);
        // The runtime takes the first file by name.
        let in_use: Vec<_> = joined.filter_map(|host| host.network_configs.first()).collect();
        if in_use.iter().any(|name| *name == BRIDGE_CONFIG) {
            return None;
        }
        in_use.first().map(|name| name.as_str())
    }

    /// Whether some pod network is installed already.
    pub fn has_network(&self) -> bool {
        self.seen()
            .any(|host| host.membership == Membership::Joined && !host.network_configs.is_empty())
    }

    pub fn findings(&self, wanted: Version) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, host) in self.hosts.iter().enumerate() {
            findings.extend(match host.membership {
                Membership::Joined => role_mismatch(host, self.control_planes),
                Membership::Partial => Some(half_installed(host)),
                Membership::Empty => self.name_taken(host, &self.hosts[..index]),
            });
        }
        let mut unseen: Vec<_> = self.control_planes.iter().map(String::as_str).collect();
        unseen.retain(|name| self.seen().all(|host| host.name != *name));
        if !unseen.is_empty() && (self.cluster.is_none() || self.new_control_planes().count() > 0) {
            findings.push(Finding::new(
                FindingId::ControlPlaneUnreachable,
                format!("{} could not be looked at, and may hold a cluster", unseen.join(", ")),
                "A cluster is founded, or given a control plane, only when all of them answer",
            ));
        }
        let version = self.version(wanted);
        if version < Version::OLDEST_SUPPORTED {
            let evidence = format!("muster handles 1.24 and later, not {version}");
            findings.push(Finding::new(FindingId::ClusterTooOld, evidence, "Use kubeadm itself"));
        }
        findings.extend(release::unknown_finding(version));
        match self.cluster {
            Some(cluster) => findings.extend(self.joining_findings(cluster, wanted)),
            None if unseen.is_empty() => findings.extend(self.founding_finding()),
            None => {}
        }
        findings
    }

    /// Only a run that adds a control plane is warned. `endpoint` is the inventory's, which counts
    /// only for a new cluster.
    pub fn endpoint_finding(&self, endpoint: Option<&str>) -> Option<Finding> {
        self.new_control_planes().next()?;
        let planes = self.seen().filter(|host| self.control_planes.contains(&host.name));
        let planes = planes.map(|host| {
            (host.node_name.as_str(), host.address.as_deref().or(host.address6.as_deref()))
        });
        let (endpoint, has_local_balancers) = match self.cluster {
            Some(cluster) => {
                (cluster.configuration.text("/controlPlaneEndpoint"), cluster.has_local_balancers())
            }
            None => (endpoint, false),
        };
        plane::endpoint_finding(Some(endpoint?), &planes.collect::<Vec<_>>(), has_local_balancers)
    }

    fn name_taken(&self, host: &Host, earlier: &[Host]) -> Option<Finding> {
        let Host { name, node_name, .. } = host;
        // recover.yml leaves a Node that no kubelet has reported to, for the machine that replaces it.
        let node = self.cluster.and_then(|cluster| cluster.node(node_name));
        let in_cluster = node.is_some_and(|node| node.kubelet.is_some());
        if !in_cluster && earlier.iter().all(|other| other.node_name != *node_name) {
            return None;
        }
        let evidence = format!("{name} would join as {node_name}, which another node is called");
        let advice =
            "Give it a host name of its own; or, if it replaces that node, run recover.yml";
        Some(Finding::new(FindingId::NodeNameTaken, evidence, advice))
    }

    fn founding_finding(&self) -> Option<Finding> {
        let joined = self.hosts.iter().filter(|host| host.membership == Membership::Joined);
        let used = self.others.iter().filter(|host| host.membership != Membership::Empty);
        if let Some(host) = joined.chain(used).next() {
            return Some(Finding::new(
                FindingId::NotEmpty,
                format!(
                    "{} belongs to a cluster, but no control plane in the inventory does",
                    host.name
                ),
                "Add that cluster's control planes to kube_control_plane, or run reset.yml on the host",
            ));
        }
        if self.hosts.iter().any(|host| self.control_planes.contains(&host.name)) {
            return None;
        }
        let evidence = "There is no cluster yet, and no control plane in this run";
        let advice = "Put one in kube_control_plane and --limit";
        Some(Finding::new(FindingId::NoControlPlane, evidence, advice))
    }

    fn joining_findings(&self, cluster: &Cluster, wanted: Version) -> Vec<Finding> {
        let version = self.version(wanted);
        let mut findings = Vec::new();
        let is_mixed =
            cluster.api_servers().any(|(_, running)| running.is_some_and(|at| at != version));
        if is_mixed && self.newcomers().count() > 0 {
            let evidence = format!("Not every API server is at the cluster's version, {version}");
            findings.push(Finding::new(
                FindingId::UpgradeUnfinished,
                evidence,
                "Run upgrade.yml first",
            ));
        }
        if let Some(host) = self.new_control_planes().next()
            && cluster.configuration.text("/controlPlaneEndpoint").is_none()
        {
            findings.push(Finding::new(
                FindingId::NoEndpoint,
                format!(
                    "The cluster has no controlPlaneEndpoint, so {} cannot join its control plane",
                    host.name
                ),
                "Set kube_virtual_address or kube_control_plane_endpoint, and run reconfigure.yml",
            ));
        }
        if version != wanted {
            findings.push(Finding::new(
                FindingId::VersionDiffers,
                format!("The cluster is at {version}, and new nodes join at that version"),
                format!("Only upgrade.yml takes it to {wanted}"),
            ));
        }
        findings
    }
}

/// What must be pushed to a new node. One on which a runtime already answers needs no containerd.
pub fn lacking(host: &Host, version: Version) -> Vec<&'static str> {
    let programs = PROGRAMS.into_iter().filter(|name| host.version_of(name) != Some(version));
    let parts: &[&str] =
        if host.runtime.is_some() { &["cni"] } else { &["cni", "runc", "containerd"] };
    let parts =
        parts.iter().copied().filter(|part| host.runtime_parts.iter().all(|has| has != part));
    programs.chain(parts).collect()
}

pub fn half_installed(host: &Host) -> Finding {
    let by_hand = host.unfinished.map(|verb| {
        format!(
            "; or, if you finished `kubeadm {}` by hand, delete {}",
            verb.words(),
            verb.mark().display()
        )
    });
    Finding::new(
        FindingId::HalfInstalled,
        format!("{} has not joined, but holds {}", host.name, host.traces.join(", ")),
        format!(
            "If none of it is wanted, run reset.yml with --limit on that host{}",
            by_hand.unwrap_or_default()
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{self, empty_host, names, version};
    use super::*;

    type Change = fn(&mut fixtures::Site);

    fn view(site: &fixtures::Site, live: bool) -> Site<'_> {
        let cluster = live.then_some(&site.cluster);
        Site {
            hosts: &site.hosts,
            others: &site.others,
            control_planes: &site.control_planes,
            cluster,
        }
    }

    #[test]
    fn a_cluster_is_founded_only_when_every_control_plane_is_seen_and_empty() {
        let cases: [(Change, &[&str]); 8] = [
            (|_| {}, &[]),
            (|site| site.others.push(site.hosts.remove(1)), &[]),
            (|site| site.hosts.retain(|host| host.name != "cp2"), &["control-plane-unreachable"]),
            (|site| site.hosts[1].membership = Membership::Partial, &["half-installed"]),
            (|site| site.hosts[2].membership = Membership::Joined, &["not-empty"]),
            (
                |site| {
                    site.others
                        .push(Host { membership: Membership::Partial, ..site.hosts.remove(1) })
                },
                &["not-empty"],
            ),
            (|site| site.others.extend(site.hosts.drain(..2)), &["no-control-plane"]),
            (|site| site.hosts[2].node_name = "cp1".into(), &["node-name-taken"]),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut site = fixtures::Site::at("1.33.4");
            site.hosts = ["cp1", "cp2", "w1"].map(empty_host).into();
            change(&mut site);
            let site = view(&site, false);
            assert_eq!(names(&site.findings(version("1.33.4"))), expected, "case {index}");
            if expected.is_empty() {
                assert_eq!(site.founder().unwrap().name, "cp1");
            }
        }
    }

    #[test]
    fn a_live_cluster_takes_new_nodes_at_its_own_version() {
        let cases: [(Change, &[&str]); 7] = [
            (|_| {}, &[]),
            (|site| site.hosts.retain(|host| host.name != "cp2"), &[]),
            (|site| site.set_control_plane(0, "1.34.3"), &["upgrade-unfinished"]),
            (|site| site.hosts[3].node_name = "node-w1".into(), &["node-name-taken"]),
            (|site| site.control_planes.push("new".into()), &["no-endpoint"]),
            (
                |site| site.control_planes.extend(["new".into(), "gone".into()]),
                &["control-plane-unreachable", "no-endpoint"],
            ),
            (|site| site.control_planes.push("w1".into()), &["role-mismatch"]),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut site = fixtures::Site::at("1.33.4");
            site.hosts.push(empty_host("new"));
            site.cluster.configuration.0["controlPlaneEndpoint"].take();
            change(&mut site);
            let site = view(&site, true);
            let expected = [expected, &["version-differs"]].concat();
            assert_eq!(names(&site.findings(version("1.34.3"))), expected, "case {index}");
            assert_eq!(site.version(version("1.34.3")), version("1.33.4"));
            assert!(site.founder().is_none());
        }
    }

    #[test]
    fn only_what_a_node_lacks_is_pushed() {
        let mut host = fixtures::Site::at("1.33.4").hosts.remove(2);
        assert_eq!(lacking(&host, version("1.33.4")), ["kubeadm", "kubectl", "cni"]);
        host.runtime = None;
        host.runtime_parts = vec!["cni".into(), "runc".into()];
        assert_eq!(
            lacking(&host, version("1.34.3")),
            ["kubeadm", "kubelet", "kubectl", "containerd"]
        );
    }

    #[test]
    fn another_pod_network_is_recognised() {
        for (configs, expected) in [
            (&[][..], None),
            (&[BRIDGE_CONFIG, "87-podman.conflist"], None),
            (&["10-calico.conflist"], Some("10-calico.conflist")),
            (&["05-cilium.conflist", BRIDGE_CONFIG], Some("05-cilium.conflist")),
        ] {
            let mut site = fixtures::Site::at("1.33.4");
            site.hosts[0].network_configs = configs.iter().map(|name| name.to_string()).collect();
            assert_eq!(view(&site, true).foreign_network(), expected);
        }
    }

    #[test]
    fn founding_several_control_planes_on_the_first_ones_address_is_told() {
        let mut site = fixtures::Site::at("1.33.4");
        site.hosts = ["cp1", "cp2"].map(empty_host).into();
        site.hosts[0].address = Some("10.0.0.1".into());
        let found = |endpoint| {
            view(&site, false).endpoint_finding(Some(endpoint)).map(|finding| finding.id.name())
        };
        assert_eq!([found("10.0.0.1:6443"), found("lb:6443")], [Some("single-endpoint"), None]);
    }

    #[test]
    fn no_advice_names_a_command_that_wipes_etcd() {
        assert!(!half_installed(&empty_host("cp1")).to_string().contains("kubeadm reset"));
    }
}
