//! A healthy cluster for the rules' tests to spoil.

use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::Finding;
use crate::module::kube::observe::{
    COMPONENTS, Cluster, Configuration, Host, Member, Membership, Program,
};
use crate::module::kube::version::Version;

pub fn version(text: &str) -> Version {
    text.to_owned().try_into().unwrap()
}

pub fn object<T: DeserializeOwned>(json: Json) -> T {
    serde_json::from_value(json).unwrap()
}

pub fn names(findings: &[Finding]) -> Vec<&'static str> {
    findings.iter().map(|finding| finding.name).collect()
}

pub fn empty_host(name: &str) -> Host {
    Host { name: name.into(), node_name: name.into(), ..Host::default() }
}

/// The hosts cp1, cp2 and w1, which the cluster knows as node-cp1 and so on.
#[derive(Default)]
pub struct Site {
    pub hosts: Vec<Host>,
    pub others: Vec<Host>,
    pub control_planes: Vec<String>,
    pub cluster: Cluster,
}

impl Site {
    pub fn at(release: &str) -> Self {
        let mut site = Self { control_planes: vec!["cp1".into(), "cp2".into()], ..Self::default() };
        for (index, name) in ["cp1", "cp2", "w1"].into_iter().enumerate() {
            let (node_name, control_plane) = (format!("node-{name}"), name != "w1");
            let member =
                Member { name: node_name.clone(), ready: true, control_plane, ..Member::default() };
            site.cluster.members.push(member);
            site.hosts.push(Host {
                node_name,
                control_plane,
                membership: Membership::Joined,
                has_kubelet_unit: true,
                runtime: Some("containerd 1.7.24".into()),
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

    pub fn set_kubelet(&mut self, index: usize, release: &str) {
        let version = Some(version(release));
        let program = Program { path: "/usr/bin/kubelet".into(), version };
        self.hosts[index].programs.insert("kubelet".into(), program);
        self.hosts[index].running_kubelet = version;
        self.cluster.members[index].kubelet = version;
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
        self.cluster.configuration =
            Configuration(json!({"kubernetesVersion": format!("v{release}")}));
    }

    pub fn set_proxy(&mut self, release: &str) {
        let containers = json!([{"image": format!("r/kube-proxy:v{release}")}]);
        self.cluster.proxy =
            Some(object(json!({"spec": {"template": {"spec": {"containers": containers}}}})));
    }
}
