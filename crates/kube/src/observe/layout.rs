//! What another installer has given a cluster and its nodes beyond `kubeadm join`, and a new node
//! needs too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::manifest::MANIFESTS;
use super::{
    COMPONENTS, Cluster, Dns, Host, Kubeconfig, Manifest, address, certificates, kubelet,
    local_api_address, text,
};
use crate::api::Kubectl;
use crate::api::objects::{ConfigMap, Workload};
use crate::module::{Failure, Node, Result};
use crate::version::short_name;

pub const HOSTS: &str = "/etc/hosts";
pub const PKI: &str = "/etc/kubernetes/pki";
const REGISTRY_SETTINGS: &str = "/etc/containerd/certs.d";
/// The programs of the load balancers that installers run on each worker, as static pods.
const BALANCERS: [&str; 2] = ["nginx", "haproxy"];
const LARGEST_FILE: u64 = 1 << 20;

/// `HOST:PORT` that the cluster tells to nodes which join it.
pub fn public_endpoint(kubectl: &Kubectl) -> Result<String> {
    let info: ConfigMap = kubectl.get("/api/v1/namespaces/kube-public/configmaps/cluster-info")?;
    let info = Kubeconfig::parse(info.data.get("kubeconfig").map_or("", String::as_str));
    let endpoint = info.server().map(|url| url.trim_start_matches("https://").to_owned());
    endpoint.ok_or_else(|| Failure::new("the ConfigMap kube-public/cluster-info names no server"))
}

/// Whether some DaemonSet can put a pod network's configuration on a node.
pub fn has_network_daemon_set(kubectl: &Kubectl) -> Result<bool> {
    let daemon_sets: Vec<Workload> = kubectl.list("/apis/apps/v1/daemonsets")?;
    let mut volumes = daemon_sets.iter().flat_map(|set| &set.spec.template.spec.volumes);
    Ok(volumes.any(|volume| {
        // Agents that only watch a node mount all of it.
        let folder = &volume.host_path.path;
        folder.len() > 1 && Path::new("/etc/cni/net.d").starts_with(folder)
    }))
}

/// What a new node must know of the cluster, as a control plane sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Joining {
    pub endpoint: String,
    /// The address of the control plane that was asked.
    pub address: String,
    pub proxy_server: Option<String>,
    /// The host of the cluster's images.
    pub registry: Option<String>,
    /// Whether some DaemonSet can put a pod network's configuration on a new node.
    pub installs_network: bool,
    /// `HOST:PORT` of that control plane's API server, if muster will give the new node a balancer of
    /// its own. Until then, nothing answers there at the endpoint.
    pub first_contact: Option<String>,
    /// The kubelets' shared configuration.
    pub kubelet_settings: BTreeMap<String, String>,
}

impl Joining {
    pub fn observe(kubectl: &Kubectl, cluster: &Cluster, dns: &Dns) -> Result<Self> {
        let repository = cluster.configuration.text("/imageRepository");
        let own = local_api_address().and_then(|own| address::host_of(&format!("https://{own}")));
        Ok(Self {
            endpoint: public_endpoint(kubectl)?,
            address: own.unwrap_or_default(),
            proxy_server: cluster.proxy_server.clone().filter(|_| cluster.proxy.is_some()),
            registry: repository.and_then(|name| address::host_of(&format!("https://{name}"))),
            installs_network: has_network_daemon_set(kubectl)?,
            first_contact: None,
            kubelet_settings: dns.kubelet_settings.clone(),
        })
    }

    pub fn endpoint_host(&self) -> String {
        address::host_of(&format!("https://{}", self.endpoint)).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextFile {
    pub path: PathBuf,
    pub mode: u32,
    pub text: String,
}

impl TextFile {
    fn read(path: &Path) -> Option<Self> {
        let file =
            path.metadata().ok().filter(|file| file.is_file() && file.len() < LARGEST_FILE)?;
        let (mode, text) = (file.permissions().mode() & 0o777, fs::read_to_string(path).ok()?);
        Some(Self { path: path.to_owned(), mode, text })
    }

    fn all_at(path: &Path) -> Vec<Self> {
        text::files_below(path).iter().filter_map(|file| Self::read(file)).collect()
    }
}

/// How a node that has joined is set up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    pub name: String,
    /// The addresses that its /etc/hosts gives to the endpoint and the registry.
    pub hosts: BTreeMap<String, String>,
    /// The URL at which its kubelet calls the API server.
    pub kubelet_server: Option<String>,
    /// The kubelet's configuration with its path, if that is not the one that kubeadm writes.
    pub own_kubelet_config: Option<(PathBuf, Json)>,
    /// A load balancer's files, with its static pod last.
    pub balancer: Vec<TextFile>,
    /// containerd's mirrors and authorities.
    pub registry_files: Vec<TextFile>,
    /// What the usual folder of certificates is a link to.
    pub certificates_folder: Option<PathBuf>,
    /// What its control plane reads, and kubeadm does not bring to a new one.
    pub control_plane_files: BTreeSet<PathBuf>,
    pub network_configs: Vec<String>,
}

impl Layout {
    pub fn observe(node: &Node, host: &Host, joining: &Joining) -> Self {
        let (settings, hosts) = (kubelet::Service::observe(node).settings(), text::read(HOSTS));
        let names = [joining.endpoint_host()].into_iter().chain(joining.registry.clone());
        let kubelet_server = Kubeconfig::read(kubelet::KUBECONFIG).server().map(str::to_owned);
        Self {
            name: host.name.clone(),
            hosts: names
                .filter_map(|name| Some((name.clone(), listed_address(&hosts, &name)?.into())))
                .collect(),
            kubelet_server,
            own_kubelet_config: if settings.has_own_file() && settings.config.is_object() {
                Some((settings.file.into(), settings.config))
            } else {
                None
            },
            balancer: if host.control_plane { Vec::new() } else { balancer() },
            registry_files: TextFile::all_at(REGISTRY_SETTINGS.as_ref()),
            certificates_folder: if Path::new(PKI).is_symlink() {
                fs::canonicalize(PKI).ok()
            } else {
                None
            },
            control_plane_files: control_plane_files(),
            network_configs: host.network_configs.clone(),
        }
    }

    /// Whether `url` leads, on this node, to the node itself.
    pub fn is_local(&self, url: &str) -> bool {
        let host = address::host_of(url).unwrap_or_default();
        address::is_loopback_host(self.hosts.get(&host).unwrap_or(&host))
    }
}

pub fn listed_address<'a>(hosts: &'a str, name: &str) -> Option<&'a str> {
    hosts.lines().find_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        words.next().filter(|_| words.any(|word| word == name))
    })
}

fn balancer() -> Vec<TextFile> {
    let manifests = text::paths_in(MANIFESTS).into_iter().filter_map(|path| TextFile::read(&path));
    for file in manifests {
        let pod = Manifest::parse(file.text.clone());
        if BALANCERS.contains(&short_name(&pod.image)) && pod.pod["spec"]["hostNetwork"] == true {
            return pod.host_paths().flat_map(TextFile::all_at).chain([file]).collect();
        }
    }
    Vec::new()
}

fn control_plane_files() -> BTreeSet<PathBuf> {
    let folder = certificates::folder();
    let manifests: Vec<_> = COMPONENTS.into_iter().filter_map(Manifest::read).collect();
    let files = manifests.iter().flat_map(|manifest| {
        let read = manifest.flags().filter(|(name, _)| !is_provided_for(name));
        read.filter_map(|(_, value)| manifest.on_node(value.as_ref()))
    });
    let is_sites =
        |file: &PathBuf| !file.strip_prefix(&folder).is_ok_and(certificates::is_kubeadms);
    // install.yml brings its own files to each new control plane.
    let files = files.filter(|file| !file.starts_with(crate::settings::api_files::FOLDER));
    files.filter(|file| file.is_file()).filter(is_sites).collect()
}

/// kubeadm makes or copies these files, or the component does.
fn is_provided_for(flag: &str) -> bool {
    flag.starts_with("etcd-") || flag.ends_with("kubeconfig") || flag == "audit-log-path"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_the_address_of_its_first_line() {
        let hosts = "# 10.0.0.9 lb\n10.0.0.8 lb.other # lb\r\n127.0.0.1  a lb\n10.0.0.1 lb";
        assert_eq!(
            [listed_address(hosts, "lb"), listed_address(hosts, "b")],
            [Some("127.0.0.1"), None]
        );
    }
}
