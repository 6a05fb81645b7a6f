//! Whether an empty machine would work as a node, judged before anything on it changes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Finding, FindingId, machine, some_of};
use crate::observe::Host;
use crate::observe::layout::{Joining, Layout};
use crate::version::Version;

pub struct Newcomer<'a> {
    /// As it will be once it is prepared.
    pub host: &'a Host,
    pub version: Version,
    pub control_plane: bool,
    pub system_unverified: bool,
    pub accepts_cgroup_v1: bool,
    /// The folder of its stacked member, if an etcd's data is there already.
    pub etcd_data: Option<PathBuf>,
    /// None when the cluster is yet to be founded.
    pub live: Option<ExistingCluster<'a>>,
}

pub struct ExistingCluster<'a> {
    pub joining: &'a Joining,
    /// A node of the same kind, or else a control plane.
    pub peer: &'a Layout,
    /// Why the machine cannot reach the endpoint.
    pub endpoint_trouble: Option<String>,
    /// The files that the peer's control plane reads, and that the machine lacks.
    pub missing_files: Vec<PathBuf>,
    /// muster itself gives it a pod network.
    pub gets_bridge: bool,
}

impl Newcomer<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let needs = machine::Needs {
            route: &[self.version],
            system_unverified: self.system_unverified,
            accepts_cgroup_v1: self.accepts_cgroup_v1,
            snapshot_bytes: 0,
            volume_kinds: &BTreeSet::new(),
        };
        let mut findings = machine::findings(self.host, &needs);
        if let Some(folder) = &self.etcd_data {
            let evidence =
                format!("{} holds an etcd's data in {}", self.host.name, folder.display());
            let advice = "If that etcd is to serve the cluster, name it under etcd.external in \
                          kube_cluster_config; otherwise choose another etcd.local.dataDir, or \
                          move the data away";
            findings.push(
                Finding::new(FindingId::EtcdDataPresent, evidence, advice)
                    .so("The new member would start on it"),
            );
        }
        if let Some(live) = &self.live {
            findings.extend(self.join_findings(live));
        }
        findings
    }

    fn join_findings(&self, live: &ExistingCluster) -> Vec<Finding> {
        let name = &self.host.name;
        let ExistingCluster { joining, peer, .. } = live;
        let by_hook = "Give it that in a before_run hook, or add the node with the tool that \
                       installed the cluster";
        let mut findings = Vec::new();

        if let Some(trouble) = &live.endpoint_trouble {
            let evidence =
                format!("{name} cannot reach the cluster at {} ({trouble})", joining.endpoint);
            let advice = "Mend the name, the route or the firewall";
            findings.push(
                Finding::new(FindingId::EndpointUnreachable, evidence, advice)
                    .so("kubeadm join would wait, and then fail"),
            );
        }

        let will_serve_api_locally =
            self.control_plane || !peer.balancer.is_empty() || joining.first_contact.is_some();
        if let Some(url) = &joining.proxy_server
            && peer.is_local(url)
            && !will_serve_api_locally
        {
            let evidence = format!(
                "kube-proxy calls {url} on each node, and {} has no load balancer's static pod to copy",
                peer.name
            );
            findings.push(
                Finding::new(FindingId::LocalBalancerMissing, evidence, by_hook)
                    .so(format!("Services would not work on {name}")),
            );
        }

        let gets_network =
            live.gets_bridge || joining.installs_network || !self.host.network_configs.is_empty();
        if !gets_network && let Some(files) = some_of(&peer.network_configs) {
            let evidence = format!(
                "{} has {files} in /etc/cni/net.d, and no DaemonSet brings that to {name}",
                peer.name
            );
            findings.push(
                Finding::new(FindingId::NetworkNotAutomatic, evidence, by_hook)
                    .so("It would stay NotReady"),
            );
        }

        if let Some(files) = some_of(live.missing_files.iter().map(|file| file.display())) {
            let evidence =
                format!("The control plane on {} reads {files}, which {name} lacks", peer.name);
            findings.push(
                Finding::new(FindingId::ControlPlaneFilesMissing, evidence, by_hook)
                    .so("Its API server would not start"),
            );
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts, version};
    use super::*;
    use crate::observe::layout::TextFile;

    #[derive(Default)]
    struct Case {
        host: Host,
        joining: Joining,
        peer: Layout,
        control_plane: bool,
        etcd_data: Option<PathBuf>,
        endpoint_trouble: Option<String>,
        missing_files: Vec<PathBuf>,
    }

    fn call_loopback(case: &mut Case) {
        case.joining.proxy_server = Some("https://127.0.0.1:6443".into());
    }

    #[test]
    fn a_machine_joins_only_if_it_would_work() {
        type Change = fn(&mut Case);
        let cases: [(Change, &str); 12] = [
            (|_| {}, ""),
            (|case| case.host.machine.cgroup_v1 = true, "Waived cgroup-v1"),
            (|case| case.etcd_data = Some("/e".into()), "Blocker etcd-data-present"),
            (|case| case.endpoint_trouble = Some("no".into()), "Blocker endpoint-unreachable"),
            (|case| case.missing_files.push("/k".into()), "Waived control-plane-files-missing"),
            (call_loopback, "Waived local-balancer-missing"),
            (|case| (call_loopback(case), case.control_plane = true).0, ""),
            (
                |case| {
                    call_loopback(case);
                    case.peer.balancer.push(TextFile {
                        path: "/b".into(),
                        mode: 0,
                        text: String::new(),
                    });
                },
                "",
            ),
            (
                |case| {
                    case.joining.proxy_server = Some("https://lb:6443".into());
                    case.peer.hosts.insert("lb".into(), "127.0.0.1".into());
                },
                "Waived local-balancer-missing",
            ),
            (|case| case.peer.network_configs.push("a".into()), "Waived network-not-automatic"),
            (
                |case| {
                    (case.peer.network_configs, case.joining.installs_network) =
                        (vec!["a".into()], true)
                },
                "",
            ),
            (
                |case| {
                    (case.peer.network_configs, case.host.network_configs) =
                        (vec!["a".into()], vec!["a".into()])
                },
                "",
            ),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut case = Case { host: Site::at("1.35.1").hosts.remove(2), ..Case::default() };
            change(&mut case);
            let newcomer = Newcomer {
                host: &case.host,
                version: version("1.35.1"),
                control_plane: case.control_plane,
                system_unverified: false,
                accepts_cgroup_v1: false,
                etcd_data: case.etcd_data,
                live: Some(ExistingCluster {
                    joining: &case.joining,
                    peer: &case.peer,
                    endpoint_trouble: case.endpoint_trouble,
                    missing_files: case.missing_files,
                    gets_bridge: false,
                }),
            };
            assert_eq!(verdicts(&newcomer.findings()), expected, "case {index}");
        }
    }
}
