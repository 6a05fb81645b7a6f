//! A healthy cluster for the rules' tests to spoil.

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::{Consent, Finding};
use crate::etcd::{self, Release, Status, View};
use crate::observe::{
    COMPONENTS, Cluster, ClusterNode, Configuration, ControlPlane, Dns, Host, Machine, Membership,
    Program, Stacked,
};
use crate::version::Version;

pub fn version(text: &str) -> Version {
    text.to_owned().try_into().unwrap()
}

pub fn object<T: DeserializeOwned>(json: Json) -> T {
    serde_json::from_value(json).unwrap()
}

/// A stored format's sample, from `tests/samples`.
pub fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../tests/samples/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

pub fn names(findings: &[Finding]) -> Vec<&'static str> {
    findings.iter().map(|finding| finding.id.name()).collect()
}

/// What would become of each finding if the operator took all that is offered. Each must say
/// what would come of it.
pub fn verdicts(findings: &[Finding]) -> String {
    let offered = findings.iter().filter(|finding| finding.offers_waiver());
    let waive: Vec<_> = offered.map(|finding| finding.id.name().to_owned()).collect();
    let consent = Consent { waive: &waive, repair: &["all".to_owned()] };
    let told = findings.iter().map(|finding| {
        assert_eq!(finding.lines(consent).len(), 3, "{finding}");
        format!("{:?} {}", finding.verdict(consent), finding.id)
    });
    told.collect::<Vec<_>>().join(", ")
}

/// As kubeadm 1.33 leaves it.
pub fn dns() -> Dns {
    let labels = json!({"k8s-app": "kube-dns"});
    let pod = json!({
        "metadata": {"name": "coredns-1", "labels": labels, "creationTimestamp": null},
        "spec": {"containers": [{"image": "r/coredns:v1.12.0"}]},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    let server = json!({
        "metadata": {"name": "coredns", "labels": labels, "managedFields": [{"manager": "kubeadm"}]},
        "spec": {"selector": {"matchLabels": labels}, "template": pod}});
    let service = json!({
        "metadata": {"namespace": "kube-system", "name": "kube-dns"},
        "spec": {"clusterIP": "10.96.0.10", "selector": labels, "ports": [{"port": 53}]}});
    Dns {
        servers: vec![object(server)],
        services: vec![object(service)],
        pods: vec![object(pod)],
        corefile: Some(".:53 {\n    errors\n}\n".into()),
        kubelet_addresses: vec!["10.96.0.10".into()],
        ..Dns::default()
    }
}

fn plane() -> ControlPlane {
    let (own, loopback) = ("https://10.0.0.1:2379".to_owned(), "https://127.0.0.1:2379".to_owned());
    let release = Release::parse("3.5.32");
    ControlPlane {
        address: Some("10.0.0.1".into()),
        etcd_servers: vec![loopback.clone()],
        stacked: Some(Stacked {
            release,
            listens: vec![loopback, own.clone()],
            advertises: vec![own],
            certified: vec!["localhost".into(), "10.0.0.1".into()],
            has_authority_key: true,
            has_tls_files: true,
            free_bytes: 1 << 40,
            ..Stacked::default()
        }),
        etcd: View {
            members: ["a", "b"]
                .map(|id| etcd::Member { id: id.into(), ..Default::default() })
                .into(),
            healthy: ["a", "b"]
                .map(|id| Status { id: id.into(), release, ..Default::default() })
                .into(),
            errors: Vec::new(),
        },
        ..ControlPlane::default()
    }
}

pub fn empty_host(name: &str) -> Host {
    Host { name: name.into(), node_name: name.into(), ..Host::default() }
}

/// The hosts cp1, cp2 and w1, which the cluster knows as node-cp1 and so on.
#[derive(Default)]
pub struct Site {
    pub hosts: Vec<Host>,
    pub others: Vec<Host>,
    pub unseen: Vec<(String, String)>,
    pub control_planes: Vec<String>,
    pub cluster: Cluster,
}

impl Site {
    pub fn at(release: &str) -> Self {
        let mut site = Self { control_planes: vec!["cp1".into(), "cp2".into()], ..Self::default() };
        for (index, name) in ["cp1", "cp2", "w1"].into_iter().enumerate() {
            let (node_name, control_plane) = (format!("node-{name}"), name != "w1");
            let node = ClusterNode {
                name: node_name.clone(),
                ready: true,
                control_plane,
                ..ClusterNode::default()
            };
            site.cluster.nodes.push(node);
            site.hosts.push(Host {
                node_name,
                control_plane,
                membership: Membership::Joined,
                has_kubelet_unit: true,
                runtime: Some("containerd 1.7.24".into()),
                machine: Machine {
                    free_bytes: 1 << 40,
                    has_stored_flags: true,
                    ..Machine::default()
                },
                plane: control_plane.then(plane),
                ..empty_host(name)
            });
            site.set_kubelet(index, release);
            if control_plane {
                site.set_control_plane(index, release);
            }
        }
        site.set_configured(release);
        site.set_proxy(release);
        site
    }

    pub fn plane(&mut self, index: usize) -> &mut ControlPlane {
        self.hosts[index].plane.as_mut().unwrap()
    }

    pub fn stacked(&mut self, index: usize) -> &mut Stacked {
        self.plane(index).stacked.as_mut().unwrap()
    }

    pub fn set_kubelet(&mut self, index: usize, release: &str) {
        let version = Some(version(release));
        let program = Program { path: "/usr/bin/kubelet".into(), version };
        self.hosts[index].programs.insert("kubelet".into(), program);
        self.hosts[index].running_kubelet = version;
        self.cluster.nodes[index].kubelet = version;
    }

    pub fn set_control_plane(&mut self, index: usize, release: &str) {
        let host = &mut self.hosts[index];
        self.cluster.static_pods.retain(|pod| pod.spec.node_name != host.node_name);
        for component in COMPONENTS {
            host.manifests.insert(component.into(), Some(version(release)));
            self.cluster.static_pods.push(object(json!({
                "metadata": {"name": format!("{component}-{}", host.node_name), "labels": {"component": component}},
                "spec": {"nodeName": host.node_name, "containers": [{"image": format!("r/{component}:v{release}")}]},
                "status": {"conditions": [{"type": "Ready", "status": "True"}]}})));
        }
    }

    pub fn set_configured(&mut self, release: &str) {
        self.cluster.configuration = Configuration(
            json!({"kubernetesVersion": format!("v{release}"), "controlPlaneEndpoint": "lb:6443"}),
        );
    }

    pub fn set_proxy(&mut self, release: &str) {
        let containers = json!([{"image": format!("r/kube-proxy:v{release}")}]);
        self.cluster.proxy =
            Some(object(json!({"spec": {"template": {"spec": {"containers": containers}}}})));
    }
}
