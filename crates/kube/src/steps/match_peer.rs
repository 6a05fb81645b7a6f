use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::five_minutes;
use crate::module::{Attributes, Failure, Module, Node, Plan, Replacement, Report, Result};
use crate::observe::address::bracketed;
use crate::observe::layout::{self, HOSTS, Joining, Layout, PKI, TextFile};
use crate::observe::{Host, Kubeconfig, Membership, address, kubelet, text};
use crate::runtime::CONTAINERD_SOCKET;
use crate::sys::create_parents;
use crate::waiting::Watched;
use crate::{api, backup, program};

/// What is left to do once the node has joined. A later run finds it, if this one stops first.
const PENDING: &str = "/var/lib/muster/unfinished-join.json";
const OUR_LINE: &str = "# muster";

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Prepared,
    Joined,
}

/// Give a new node what the cluster's installer gave its peers, as kubespray and KubeKey do.
///
/// `prepared`, before `kubeadm join`: the names in /etc/hosts of the endpoint and the registry,
/// containerd's registry settings, the link to the folder of certificates, and the kubelet's own
/// configuration file. `joined`, after it: the node's own load balancer, and the kubelet's use of it.
/// Where the peer has none of this, nothing changes.
///
/// ```yaml
/// - kube_match_peer:
///     state: prepared
///     joining: "{{ kube_plan.joining }}"
///     peer: "{{ peer.layout }}"
///     address: 192.0.2.21
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MatchPeer {
    /// Which half to do.
    state: State,
    /// With `prepared`: from `kube_install_plan`.
    #[serde(default)]
    joining: Joining,
    /// With `prepared`: from `kube_node_layout`.
    #[serde(default)]
    peer: Layout,
    /// With `prepared`: the address that this node will advertise.
    #[serde(default)]
    address: String,
    /// With `prepared`: whether this node will run a control plane.
    #[serde(default)]
    control_plane: bool,
    /// With `joined`: seconds to wait for the load balancer; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pending {
    balancer: Vec<TextFile>,
    /// The names that lead to the node itself from then on.
    hosts: BTreeMap<String, String>,
    kubelet_server: Option<String>,
    /// Where the node itself serves the API by then.
    local_server: String,
}

pub enum Step {
    Write(TextFile),
    Name(BTreeMap<String, String>),
    LinkCertificates(PathBuf),
    Finish(Pending),
}

pub(super) struct Matching<'a> {
    pub joining: &'a Joining,
    pub peer: &'a Layout,
}

impl Matching<'_> {
    /// For the names that this machine does not know by itself. Until it has a load balancer of its
    /// own, a name for that leads to a control plane.
    fn hosts(&self) -> BTreeMap<String, String> {
        let ours = text::read(HOSTS)
            .lines()
            .filter(|line| line.ends_with(OUR_LINE))
            .collect::<Vec<_>>()
            .join("\n");
        let is_unknown = |name: &str| {
            layout::listed_address(&ours, name).is_some() || address::resolve(name).is_empty()
        };
        let needed = self.peer.hosts.iter().filter(|(name, _)| is_unknown(name));
        let at_first = needed.map(|(name, address)| match address::is_loopback_host(address) {
            true => (name.clone(), self.joining.address.clone()),
            false => (name.clone(), address.clone()),
        });
        at_first.collect()
    }

    /// The URL at which this machine will first reach the cluster.
    pub fn first_contact(&self) -> String {
        if let Some(server) = &self.joining.first_contact {
            return format!("https://{server}");
        }
        let (endpoint, name) = (&self.joining.endpoint, self.joining.endpoint_host());
        match self.hosts().get(&name) {
            Some(address) => {
                format!("https://{}", endpoint.replacen(&name, &bracketed(address), 1))
            }
            None => format!("https://{endpoint}"),
        }
    }

    fn pending(&self, control_plane: bool, named: &BTreeMap<String, String>) -> Option<Pending> {
        let Self { joining, peer } = self;
        let servers = peer.kubelet_server.iter().chain(&joining.proxy_server);
        let local = servers.into_iter().find(|url| peer.is_local(url))?;
        if !control_plane && peer.balancer.is_empty() {
            return None;
        }
        let mut hosts = peer.hosts.clone();
        hosts
            .retain(|name, address| named.contains_key(name) && address::is_loopback_host(address));
        let host = address::host_of(local)?;
        Some(Pending {
            balancer: peer.balancer.clone(),
            hosts,
            kubelet_server: peer.kubelet_server.clone().filter(|url| peer.is_local(url)),
            local_server: local.replacen(
                &host,
                peer.hosts.get(&host).map_or(host.clone(), |address| bracketed(address)).as_str(),
                1,
            ),
        })
    }
}

impl Module for MatchPeer {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        if self.state == State::Prepared {
            return Ok(Plan::new(self.preparations(&Host::observe(node)?), Report::new()));
        }
        let Ok(stored) = fs::read(PENDING) else { return Ok(Plan::unchanged(Report::new())) };
        let pending =
            serde_json::from_slice(&stored).map_err(|error| Failure::at("read", PENDING, error))?;
        if Host::observe(node)?.membership != Membership::Joined {
            return Ok(Plan::unchanged(Report::new()));
        }
        Ok(Plan::new(vec![Step::Finish(pending)], Report::new()))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Write(file) => write(node, &file),
            Step::Name(hosts) => name(node, &hosts),
            Step::LinkCertificates(folder) => {
                create_parents(PKI.as_ref())?;
                let linked = fs::create_dir_all(&folder)
                    .and_then(|()| std::os::unix::fs::symlink(&folder, PKI));
                linked.map_err(|error| Failure::at("create", PKI, error))
            }
            Step::Finish(pending) => self.finish_joining(node, &pending),
        }
    }
}

impl MatchPeer {
    fn preparations(&self, host: &Host) -> Vec<Step> {
        let (peer, matching) = (&self.peer, Matching { joining: &self.joining, peer: &self.peer });
        let hosts = matching.hosts();
        let mut files: Vec<_> =
            peer.registry_files.iter().filter(|file| !file.path.exists()).cloned().collect();
        files.extend(peer.own_kubelet_config.iter().map(|(path, config)| {
            let config =
                for_this_node(config.clone(), &self.address, host.runtime_socket.as_deref());
            TextFile { path: path.clone(), mode: 0o600, text: format!("{config:#}\n") }
        }));
        files.extend(matching.pending(self.control_plane, &hosts).map(|pending| TextFile {
            path: PENDING.into(),
            mode: 0o600,
            text: json!(pending).to_string(),
        }));
        files.retain(|file| text::read(&file.path) != file.text);

        let present = text::read(HOSTS);
        let mut steps = Vec::new();
        if with_names(&present, &hosts) != present {
            steps.push(Step::Name(hosts));
        }
        if let Some(folder) = &peer.certificates_folder
            && Path::new(PKI).symlink_metadata().is_err()
        {
            steps.push(Step::LinkCertificates(folder.clone()));
        }
        steps.extend(files.into_iter().map(Step::Write));
        steps
    }

    fn finish_joining(&self, node: &Node, pending: &Pending) -> Result<()> {
        pending.balancer.iter().try_for_each(|file| write(node, file))?;
        let server = &pending.local_server;
        node.wait_until(&format!("the API to answer at {server}"), self.wait, || {
            Ok(Vec::from_iter(api::readiness_trouble(server.trim_start_matches("https://"))))
        })?;
        name(node, &pending.hosts)?;
        let present = text::read(kubelet::KUBECONFIG);
        if let Some((old, new)) =
            Kubeconfig::parse(&present).server().zip(pending.kubelet_server.as_deref())
        {
            Replacement::new(kubelet::KUBECONFIG).write(node, present.replace(old, new))?;
            program::systemctl(node, &["restart", "kubelet"])?;
        }
        backup::remove_if_present(PENDING.as_ref())
    }
}

fn write(node: &Node, file: &TextFile) -> Result<()> {
    create_parents(&file.path)?;
    Replacement::new(&file.path)
        .attributes(&Attributes::with_mode(file.mode))
        .write(node, &file.text)
        .map(drop)
}

fn name(node: &Node, hosts: &BTreeMap<String, String>) -> Result<()> {
    if hosts.is_empty() {
        return Ok(());
    }
    let present = fs::read_to_string(HOSTS).map_err(|error| Failure::at("read", HOSTS, error))?;
    Replacement::new(HOSTS).write(node, with_names(&present, hosts)).map(drop)
}

/// Only lines of our own are replaced.
fn with_names(present: &str, hosts: &BTreeMap<String, String>) -> String {
    if hosts.is_empty() {
        return present.to_owned();
    }
    let is_replaced = |line: &&str| {
        line.ends_with(OUR_LINE)
            && hosts.keys().any(|name| layout::listed_address(line, name).is_some())
    };
    let kept = present.lines().filter(|line| !is_replaced(line)).map(|line| format!("{line}\n"));
    kept.chain(hosts.iter().map(|(name, address)| format!("{address} {name} {OUR_LINE}\n")))
        .collect()
}

/// A peer's kubelet configuration, without what is true of that machine alone.
fn for_this_node(mut config: Json, own_address: &str, runtime: Option<&Path>) -> Json {
    let Some(fields) = config.as_object_mut() else { return config };
    for field in ["address", "healthzBindAddress"] {
        let address =
            fields.get(field).and_then(|value| value.as_str()?.parse::<std::net::IpAddr>().ok());
        if address.is_some_and(|address| !address.is_unspecified() && !address.is_loopback()) {
            fields[field] = own_address.into();
        }
    }
    fields.retain(|name, value| match name.as_str() {
        "providerID" => false,
        "resolvConf" => {
            value.as_str().is_some_and(|file| file.is_empty() || Path::new(file).exists())
        }
        _ => true,
    });
    if let Some(endpoint) = fields.get_mut("containerRuntimeEndpoint") {
        let socket = runtime.unwrap_or(CONTAINERD_SOCKET.as_ref());
        *endpoint = format!("unix://{}", socket.display()).into();
    }
    config
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_moves_without_touching_the_sites_lines() {
        let named = |present: &str, address: &str| {
            with_names(present, &[("lb".into(), address.into())].into())
        };
        let first = named("::1 localhost\n10.0.0.7 registry # muster", "10.0.0.1");
        assert_eq!(
            named(&first, "127.0.0.1"),
            "::1 localhost\n10.0.0.7 registry # muster\n127.0.0.1 lb # muster\n"
        );
        assert_eq!(named(&first, "10.0.0.1"), first);
    }

    #[test]
    fn the_peers_own_addresses_do_not_come_along() {
        let peers = json!({"address": "10.0.0.1", "healthzBindAddress": "127.0.0.1", "providerID": "p",
            "resolvConf": "/dev/null/none", "containerRuntimeEndpoint": "unix:///crio", "maxPods": 9});
        let expected = json!({"address": "10.0.0.2", "healthzBindAddress": "127.0.0.1",
            "containerRuntimeEndpoint": "unix:///own", "maxPods": 9});
        assert_eq!(for_this_node(peers, "10.0.0.2", Some("/own".as_ref())), expected);
    }

    #[test]
    fn a_node_calls_itself_only_where_something_will_answer() {
        let balancer = vec![TextFile { path: "/b".into(), mode: 0, text: String::new() }];
        let hosts: BTreeMap<_, _> = [("lb".to_owned(), "127.0.0.1".to_owned())].into();
        for (server, has_balancer, control_plane, expected) in [
            ("https://localhost:6443", true, false, Some("https://localhost:6443")),
            ("https://lb:6443", true, false, Some("https://127.0.0.1:6443")),
            ("https://lb:6443", false, true, Some("https://127.0.0.1:6443")),
            ("https://lb:6443", false, false, None),
            ("https://10.0.0.1:6443", true, false, None),
        ] {
            let peer = Layout {
                kubelet_server: Some(server.into()),
                balancer: if has_balancer { balancer.clone() } else { Vec::new() },
                hosts: hosts.clone(),
                ..Layout::default()
            };
            let pending = Matching { joining: &Joining::default(), peer: &peer }
                .pending(control_plane, &hosts);
            assert_eq!(
                pending.map(|pending| pending.local_server).as_deref(),
                expected,
                "{server}"
            );
        }
    }
}
