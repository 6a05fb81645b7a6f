//! One machine, as its own files and processes describe it. This works with the API server down.

use std::collections::BTreeMap;

use std::net::{Ipv4Addr, UdpSocket};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ControlPlane, Machine, Manifest, kubelet, text};
use crate::api::ADMIN_CONFIG;
use crate::backup::Saved;
use crate::kubeadm::{self, Verb};
use crate::module::{Failure, Node, Result};
use crate::program;
use crate::runtime::{Runtime, containerd_version};
use crate::sys::programs::is_executable;
use crate::system::platform;
use crate::version::Version;

pub const API_SERVER: &str = "kube-apiserver";
/// The static pods that carry the cluster's version.
pub const COMPONENTS: [&str; 3] = [API_SERVER, "kube-controller-manager", "kube-scheduler"];
pub const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];
/// Any of these means that kubeadm has been at work here. etcd's data does not: it may be a host
/// service's.
const TRACES: [&str; 6] = [
    kubelet::KUBECONFIG,
    ADMIN_CONFIG,
    "/etc/kubernetes/bootstrap-kubelet.conf",
    "/etc/kubernetes/manifests/kube-apiserver.yaml",
    "/etc/kubernetes/manifests/etcd.yaml",
    kubeadm::RESET_MARK,
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    #[default]
    Empty,
    /// Holds parts of a cluster, but no finished `kubeadm init` or `join`.
    Partial,
    Joined,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub version: Option<Version>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    /// In the inventory.
    pub name: String,
    /// In the cluster.
    pub node_name: String,
    /// As release sites spell it.
    pub architecture: String,
    /// On the interface of the default route.
    pub address: Option<String>,
    /// On the interface of the default IPv6 route.
    pub address6: Option<String>,
    /// Its version; none under another C library.
    pub glibc: Option<String>,
    pub membership: Membership,
    pub traces: Vec<String>,
    pub control_plane: bool,
    /// `HOST:PORT` of its own API server.
    pub api_address: Option<String>,
    /// The fingerprint of its cluster's authority.
    pub authority: Option<String>,
    /// The version in each control plane component's manifest.
    pub manifests: BTreeMap<String, Option<Version>>,
    /// Those of kubeadm, kubelet and kubectl that are installed.
    pub programs: BTreeMap<String, Program>,
    pub has_kubelet_unit: bool,
    pub running_kubelet: Option<Version>,
    pub unfinished: Option<Verb>,
    pub runtime_socket: Option<PathBuf>,
    /// The name and version of the runtime, if it answers.
    pub runtime: Option<String>,
    /// Those of `containerd`, `runc` and `cni` (the plugins) that are installed.
    pub runtime_parts: Vec<String>,
    /// Which of the programs that the task asked about are nowhere to be found.
    pub missing: Vec<String>,
    pub network_configs: Vec<String>,
    pub cluster_dns: Vec<String>,
    /// These three are looked at only for an upgrade or a rollback.
    pub machine: Machine,
    pub saved: Saved,
    pub plane: Option<ControlPlane>,
}

impl Host {
    pub fn observe(node: &Node) -> Result<Self> {
        if !nix::unistd::geteuid().is_root() {
            return Err(Failure::new(
                "looking at a Kubernetes node needs root; set `become: true`",
            ));
        }
        let service = kubelet::Service::ask_systemd(node)?;
        let settings = service.settings();
        let traces = TRACES.into_iter().filter(|path| Path::new(path).exists());
        let traces: Vec<_> = traces.map(str::to_owned).collect();
        let unfinished = kubeadm::unfinished();
        let manifests = manifests();
        let runtime_socket = settings.runtime_socket();
        let system =
            nix::sys::utsname::uname().map_err(|error| Failure::because("uname", error))?;
        let host_name = system.nodename().to_string_lossy().to_lowercase();
        Ok(Self {
            node_name: settings.node_name().unwrap_or(host_name),
            architecture: architecture(&system.machine().to_string_lossy()).to_owned(),
            address: default_address(),
            address6: platform::default_address6(),
            glibc: platform::glibc(node),
            membership: membership(&traces, unfinished),
            traces,
            control_plane: !manifests.is_empty(),
            api_address: local_api_address(),
            authority: super::Kubeconfig::read(kubelet::KUBECONFIG).authority_fingerprint(),
            manifests,
            programs: programs(node, &service),
            has_kubelet_unit: service.has_unit,
            running_kubelet: service.running_version(node),
            unfinished,
            runtime: runtime_socket.as_deref().and_then(|path| Runtime::at(path).version().ok()),
            runtime_socket,
            runtime_parts: runtime_parts(node),
            network_configs: network_configs(),
            cluster_dns: settings.rewritable_dns(),
            ..Self::default()
        })
    }

    pub fn version_of(&self, program: &str) -> Option<Version> {
        self.programs.get(program)?.version
    }

    /// The installed kubeadm, if it runs and names its version.
    pub fn kubeadm(&self) -> Option<(&Path, Version)> {
        let kubeadm = self.programs.get("kubeadm")?;
        Some((&kubeadm.path, kubeadm.version?))
    }

    /// Nothing if the runtime is another, or does not answer.
    pub fn containerd_version(&self) -> Option<&str> {
        containerd_version(self.runtime.as_deref()?)
    }
}

fn membership(traces: &[String], unfinished: Option<Verb>) -> Membership {
    let has_credentials = traces.iter().any(|path| path == kubelet::KUBECONFIG);
    match unfinished {
        _ if traces.is_empty() => Membership::Empty,
        Some(Verb::Init | Verb::Join) => Membership::Partial,
        _ if has_credentials => Membership::Joined,
        _ => Membership::Partial,
    }
}

fn architecture(machine: &str) -> &str {
    match machine {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        _ if machine.starts_with("armv") => "arm",
        _ => machine,
    }
}

fn manifests() -> BTreeMap<String, Option<Version>> {
    let version =
        |name: &str| Some((name.to_owned(), Version::of_image(&Manifest::read(name)?.image)));
    COMPONENTS.into_iter().filter_map(version).collect()
}

/// `HOST:PORT` of this node's own API server.
pub fn local_api_address() -> Option<String> {
    Manifest::read(API_SERVER)?.api_address()
}

fn programs(node: &Node, service: &kubelet::Service) -> BTreeMap<String, Program> {
    let locate = |name: &str| {
        let of_unit = if name == "kubelet" { service.program() } else { None };
        let path =
            of_unit.or_else(|| program::find(node, name)).or_else(|| service.beside(name))?;
        let version = program::version(node, name, &path).ok();
        Some((name.to_owned(), Program { path, version }))
    };
    PROGRAMS.into_iter().filter_map(locate).collect()
}

fn runtime_parts(node: &Node) -> Vec<String> {
    let mut parts = vec!["containerd", "runc"];
    parts.retain(|name| program::find(node, name).is_some());
    let has_plugin = |name| is_executable(&Path::new("/opt/cni/bin").join(name));
    if ["bridge", "host-local", "loopback", "portmap"].into_iter().all(has_plugin) {
        parts.push("cni");
    }
    parts.into_iter().map(str::to_owned).collect()
}

fn network_configs() -> Vec<String> {
    let mut names = text::names_in("/etc/cni/net.d");
    names.retain(|name| [".conf", ".conflist", ".json"].iter().any(|end| name.ends_with(end)));

    names
}

/// Connecting a UDP socket sends nothing, but makes the kernel choose the source address.
fn default_address() -> Option<String> {
    let gateway = default_gateway(&text::read("/proc/net/route"))?;
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok()?;
    socket.connect((gateway, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip().to_string())
}

fn default_gateway(routes: &str) -> Option<Ipv4Addr> {
    let gateways =
        routes.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "00000000", gateway, _, _, _, metric, "00000000", ..] if gateway != "00000000" => {
                Some((metric.parse::<u32>().ok()?, u32::from_str_radix(gateway, 16).ok()?))
            }
            _ => None,
        });
    gateways.min().map(|(_, gateway)| gateway.to_ne_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_empty_only_without_any_trace() {
        for (traces, unfinished, expected) in [
            (vec![], None, Membership::Empty),
            (vec![], Some(Verb::Init), Membership::Empty),
            (vec![kubeadm::RESET_MARK], None, Membership::Partial),
            (vec![kubelet::KUBECONFIG], Some(Verb::Join), Membership::Partial),
            (vec![kubelet::KUBECONFIG], Some(Verb::UpgradeNode), Membership::Joined),
            (vec![kubelet::KUBECONFIG, ADMIN_CONFIG], None, Membership::Joined),
        ] {
            let traces: Vec<_> = traces.into_iter().map(String::from).collect();
            assert_eq!(membership(&traces, unfinished), expected, "{traces:?} {unfinished:?}");
        }
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn the_cheapest_default_route_counts() {
        let routes = "Iface Destination Gateway Flags RefCnt Use Metric Mask\n\
                      eth1 00000000 0102000A 0003 0 0 200 00000000 0 0 0\n\
                      eth0 00000000 01004D0A 0003 0 0 100 00000000 0 0 0\n\
                      tun0 00000000 0103000A 0003 0 0 0 00000080 0 0 0\n";
        assert_eq!(default_gateway(routes), Some(Ipv4Addr::new(10, 77, 0, 1)));
    }
}
