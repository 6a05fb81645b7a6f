//! What serves the cluster's DNS.

use std::collections::BTreeMap;

use super::document;
use crate::api::Kubectl;
use crate::api::objects::{ConfigMap, Pod, Service, Workload};
use crate::module::Result;

#[derive(Debug, Default)]
pub struct Dns {
    /// The Deployments of kube-system that are named or labelled as DNS servers.
    pub servers: Vec<Workload>,
    /// Of every namespace: any of them may hold the address that kubeadm wants.
    pub services: Vec<Service>,
    /// Of kube-system.
    pub pods: Vec<Pod>,
    /// In the ConfigMap `coredns`, if there is one.
    pub corefile: Option<String>,
    /// The `clusterDNS` that an upgrade writes into each kubelet's configuration.
    pub kubelet_addresses: Vec<String>,
    /// All of that configuration.
    pub kubelet_settings: BTreeMap<String, String>,
}

impl Dns {
    pub const PODS: &str = "/api/v1/namespaces/kube-system/pods";

    pub fn observe(kubectl: &Kubectl) -> Result<Self> {
        let maps = "/api/v1/namespaces/kube-system/configmaps";
        let kubelet: Option<ConfigMap> = kubectl.get_optional(&format!("{maps}/kubelet-config"))?;
        let kubelet = kubelet.and_then(|mut map| map.data.remove("kubelet")).unwrap_or_default();
        let kubelet = document::parse(&kubelet);
        let coredns: Option<ConfigMap> = kubectl.get_optional(&format!("{maps}/coredns"))?;
        Ok(Self {
            servers: Self::servers(kubectl)?,
            services: kubectl.list("/api/v1/services")?,
            pods: kubectl.list(Self::PODS)?,
            corefile: coredns.map(|mut map| map.data.remove("Corefile").unwrap_or_default()),
            kubelet_settings: document::settings(&kubelet),
            kubelet_addresses: document::strings(&kubelet["clusterDNS"]),
        })
    }

    pub fn servers(kubectl: &Kubectl) -> Result<Vec<Workload>> {
        let mut servers: Vec<Workload> =
            kubectl.list("/apis/apps/v1/namespaces/kube-system/deployments")?;
        servers.retain(|server| {
            server.metadata.name == "coredns"
                || matches!(server.metadata.label("k8s-app"), Some("kube-dns" | "coredns"))
        });
        Ok(servers)
    }
}
