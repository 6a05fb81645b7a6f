use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sched::{CloneFlags, setns};
use serde::Deserialize;

use super::dns::Resolver;
use super::{MARK, Probe};
use crate::module::{Failure, Node, Report, Result, yes};
use crate::steps::{five_minutes, nothing_to_wait_for, read_only};
use crate::waiting::Watched;

/// In a larger cluster each node tries the next ones, so that every node is tried as often.
const MOST_PEERS: usize = 16;
const TIMEOUT: Duration = Duration::from_secs(2);
/// Nothing listens there, or anywhere in a pause pod.
const PORT: u16 = 8080;
/// Where silence may be as it should be, it is not worth the whole wait.
const DOUBTFUL_SECONDS: u64 = 5;

/// From this node's probe, reach the other nodes' probes and ask the pods' DNS, or fail.
///
/// Runs on each node, between the two states of `kube_probe_pods`. It returns the nodes that it
/// `reached`, and whether it `resolved` a name.
///
/// ```yaml
/// - kube_probe:
///     node: worker-1
///     probes: "{{ started.probes }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traffic {
    /// Its name in the cluster.
    node: String,
    /// As `kube_probe_pods` returns them.
    probes: Vec<Probe>,
    /// True by default. False where the cluster has no DNS.
    #[serde(default = "yes")]
    dns: bool,
    /// What may rightly stop the packets. With it, a failure is only a warning.
    excuse: Option<String>,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

read_only!(Traffic);

impl Traffic {
    fn look(&self, node: &Node) -> Result<Report> {
        if node.job().check_mode {
            return Ok(nothing_to_wait_for());
        }
        let mut report =
            Report::new().with("reached", Vec::<String>::new()).with("resolved", false);
        // `kube_probe_pods` has said why.
        let Some(place) = self.probes.iter().position(|probe| probe.node == self.node) else {
            return Ok(report);
        };
        let Some(process) = process_of(&self.probes[place]) else {
            report.warn(format!(
                "the pod network was not tried on {}: its pod's process is hidden",
                self.node
            ));
            return Ok(report);
        };
        let settings = fs::read_to_string(process.join("root/etc/resolv.conf")).unwrap_or_default();
        let resolver = Resolver::of(&settings).filter(|_| self.dns);
        let peers = self.probes.iter().cycle().skip(place + 1);
        let peers: Vec<_> = peers.take(MOST_PEERS.min(self.probes.len() - 1)).collect();

        let excuse = self.excuse.as_deref().filter(|excuse| !excuse.is_empty());
        let seconds = if excuse.is_some() { DOUBTFUL_SECONDS } else { self.wait };
        let outcome = in_network_of(&process, || {
            node.wait_until(&format!("the pod network on {}", self.node), seconds, || {
                let mut troubles: Vec<_> = peers.iter().filter_map(|it| trouble(it)).collect();
                troubles.extend(resolver.as_ref().and_then(|it| it.trouble(TIMEOUT)));
                Ok(troubles)
            })
        });
        match (outcome, excuse) {
            (Ok(Ok(())), _) => {
                report.set("reached", Vec::from_iter(peers.iter().map(|peer| peer.node.clone())));
                report.set("resolved", resolver.is_some());
            }
            (Ok(Err(failure)), None) => return Err(failure),
            (Ok(Err(failure)), Some(excuse)) => {
                report.warn(format!("{}\nThe cause may be {excuse}.", failure.message));
            }
            (Err(failure), _) => report.warn(failure.message),
        }
        Ok(report)
    }
}

/// Its folder in /proc. A runtime that gives each pod a kernel of its own shows none.
fn process_of(probe: &Probe) -> Option<PathBuf> {
    let mark = format!("{MARK}={}", probe.uid);
    let read = |folder: &Path, name| fs::read(folder.join(name)).unwrap_or_default();
    fs::read_dir("/proc").ok()?.flatten().map(|entry| entry.path()).find(|folder| {
        // The name first: reading the environment of a process that hangs would hang too.
        read(folder, "comm") == b"pause\n"
            && read(folder, "environ").split(|byte| *byte == 0).any(|it| it == mark.as_bytes())
    })
}

/// On a thread of its own, since a namespace is a thread's.
fn in_network_of<T: Send>(process: &Path, work: impl FnOnce() -> T + Send) -> Result<T> {
    let enter = || -> io::Result<T> {
        setns(File::open(process.join("ns/net"))?, CloneFlags::CLONE_NEWNET)?;
        Ok(work())
    };
    let outcome = std::thread::scope(|scope| scope.spawn(enter).join());
    let outcome = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    outcome
        .map_err(|error| Failure::because("the pod network was not tried: cannot enter it", error))
}

fn trouble(peer: &Probe) -> Option<String> {
    peer.addresses.iter().find_map(|&address| {
        let error = knock(address).err()?;
        Some(format!("cannot reach the pod on {} at {address}: {error}", peer.node))
    })
}

/// The other pod's refusal has crossed the network both ways. A firewall's on the way looks the
/// same to `connect`, but comes as an ICMP message.
fn knock(address: IpAddr) -> io::Result<()> {
    let before = rejections(address);
    match TcpStream::connect_timeout(&(address, PORT).into(), TIMEOUT) {
        Err(error) if error.kind() != io::ErrorKind::ConnectionRefused => Err(error),
        Err(_) if rejections(address) != before => Err(io::Error::other("a firewall rejects it")),
        _ => Ok(()),
    }
}

/// How many "destination unreachable" of that family this thread's network namespace has received.
fn rejections(address: IpAddr) -> Option<u64> {
    if address.is_ipv6() {
        let counters = fs::read_to_string("/proc/thread-self/net/snmp6").ok()?;
        let count = counters.lines().find_map(|line| line.strip_prefix("Icmp6InDestUnreachs"));
        return count?.trim().parse().ok();
    }
    let counters = fs::read_to_string("/proc/thread-self/net/snmp").ok()?;
    let mut lines = counters.lines().filter(|line| line.starts_with("Icmp:"));
    let mut columns = lines.next()?.split(' ').zip(lines.next()?.split(' '));
    columns.find(|(name, _)| *name == "InDestUnreachs")?.1.parse().ok()
}
