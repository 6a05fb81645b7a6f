//! What to tell the operator when a step fails: the few log lines that matter, and what to do next.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use indexmap::IndexMap;

use super::observe::{Host, Manifest};
use super::{program, static_pods};
use crate::module::{Failure, Node};

const LINES_SHOWN: usize = 6;

/// Warnings that healthy clusters give too, and the echoes of an API server that is restarting.
const HARMLESS: [&str; 18] = [
    "The recommended value for \"clusterDNS\"",
    "detected that the sandbox image",
    "To see the stack trace",
    "has been deprecated",
    "Failed to set rlimit",
    "Nameserver limits",
    "connect: connection refused",
    "Failed to get status for pod",
    "Failed creating a mirror pod",
    "Failed deleting a mirror pod",
    "Unable to write event",
    " lease",
    "Server rejected event",
    "Error updating node status",
    "viction manager: failed to",
    "No need to create a mirror pod",
    "Failed to watch",
    "from runtime service failed\" err=\"rpc error: code = NotFound",
];

/// What a sign in a failure means for the next step. The first that matches counts.
const NEXT_STEPS: [(&str, &str); 11] = [
    (
        "unknown flag",
        "Remove that flag from the kubelet's unit, or from extraArgs in the ConfigMap kube-system/kubeadm-config",
    ),
    (
        "unrecognized feature gate",
        "Remove that gate from the ConfigMaps kubeadm-config and kubelet-config, and from your patches",
    ),
    (
        "certificate has expired",
        "Run preflight.yml, which names the certificates and can have them renewed",
    ),
    ("[ERROR ImagePull]", "Make that image available, or set kube_image_repo"),
    ("the runtime lacks", "Make that image available, or set kube_image_repo"),
    ("[ERROR CoreDNS", "Set kube_dns_managed_by to `site`, and kubeadm leaves CoreDNS alone"),
    (
        "[ERROR CreateJob]",
        "Find out why a pod of kube-system cannot start: `kubectl -n kube-system get events`",
    ),
    (
        "[ERROR ",
        "Mend what kubeadm's check names, or add its name to kubeadm_ignore_preflight_errors",
    ),
    ("no space left", "Free some space; kubeadm never prunes /etc/kubernetes/tmp"),
    (
        "etcd client",
        "Run preflight.yml, which checks every etcd member's addresses and certificate",
    ),
    (
        "did not change after",
        "If the logs show no error, the node is slow: raise kube_wait_seconds",
    ),
];

pub fn is_harmless(line: &str) -> bool {
    HARMLESS.iter().any(|sign| line.contains(sign))
}

fn next_step(told: &str) -> Option<&'static str> {
    NEXT_STEPS.iter().find(|(sign, _)| told.contains(sign)).map(|(_, step)| *step)
}

/// The failure, followed by the state of this node's control plane and the logs of what is broken.
pub fn explain(node: &Node, failure: Failure) -> Failure {
    let mut lines = of_node(node);
    lines.retain(|line| !failure.message.contains(line));
    let told = [vec![failure.message], lines].concat().join("\n");
    Failure::new(match next_step(&told) {
        Some(step) => format!("{told}\nNext: {step}."),
        None => told,
    })
}

pub fn of_node(node: &Node) -> Vec<String> {
    let mut lines = Vec::new();
    if let Ok(host) = Host::observe(node)
        && host.control_plane
    {
        lines.extend(mixed_manifests(&host));
        lines.extend(static_pods::stopped(&host));
        lines.extend(container_logs(&host).unwrap_or_default());
    }
    let recent = ["--unit=kubelet", "--since=-10min", "--lines=2000", "--output=cat", "--quiet"];
    let journal = program::command(node, "journalctl").args(recent).stdout().unwrap_or_default();
    lines.extend(section("The kubelet's errors:", errors(journal.lines())));
    lines
}

fn mixed_manifests(host: &Host) -> Option<String> {
    let first = host.manifests.values().next()?;
    host.manifests.values().find(|version| *version != first)?;
    let images = static_pods::all().filter_map(Manifest::read).map(|manifest| manifest.image);
    let images: Vec<_> =
        images.map(|image| image.rsplit('/').next().unwrap_or_default().to_owned()).collect();
    Some(format!("The manifests here are now mixed: {}.", images.join(", ")))
}

/// The last words of each component whose newest container has ended. If none has, kubeadm may
/// have put the old manifest back, and the one that failed is the newest of another image.
fn container_logs(host: &Host) -> Option<Vec<String>> {
    let runtime = static_pods::runtime(host).ok()?;
    let containers = runtime.system_containers().ok()?;
    let mut lines = Vec::new();
    for name in static_pods::all() {
        let mut own = containers.iter().filter(|container| container.name == name);
        let Some(newest) = own.next() else { continue };
        let replaced = own.next().filter(|earlier| earlier.image_names != newest.image_names);
        let ended = if newest.running { replaced } else { Some(newest) };
        let Some(ended) = ended else { continue };
        let log = runtime.log_path(&ended.id).ok().and_then(|path| tail(&path)).unwrap_or_default();
        // After the runtime's time, stream and tag.
        let said: Vec<_> = log.lines().filter_map(|line| line.splitn(4, ' ').nth(3)).collect();
        let mut shown = errors(said.iter().copied());
        if shown.is_empty() {
            shown.extend(said.last().map(|line| shortened(line)));
        }
        lines.extend(section(&format!("The log of the {name} that ended:"), shown));
    }
    Some(lines)
}

fn tail(path: &str) -> Option<String> {
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(1 << 17))).ok()?;
    file.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn section(title: &str, lines: Vec<String>) -> Vec<String> {
    if lines.is_empty() {
        return Vec::new();
    }
    [title.to_owned()].into_iter().chain(lines.iter().map(|line| format!("  {line}"))).collect()
}

fn shortened(line: &str) -> String {
    line.chars().take(300).collect()
}

/// The last few distinct errors of a log in klog's, zap's or systemd's style.
pub fn errors<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    const MARKERS: [&str; 6] = [
        "Error: ",
        "panic: ",
        "\"level\":\"error\"",
        "\"level\":\"fatal\"",
        "flag provided but",
        " exited, code=",
    ];
    let mut distinct = IndexMap::new();
    for line in lines.filter(|line| !is_harmless(line)) {
        let from_klog = line.split_once("] ").filter(|(head, _)| {
            head.starts_with(['E', 'F'])
                && head[1..].starts_with(|digit: char| digit.is_ascii_digit())
        });
        let is_marked = MARKERS.iter().any(|marker| line.contains(marker));
        let marked = if is_marked { Some(line) } else { None };
        if let Some(error) = from_klog.map(|(_, error)| error).or(marked) {
            // Repeats differ only in times and counts.
            let key: String = error.chars().filter(|letter| !letter.is_ascii_digit()).collect();
            distinct.shift_remove(&key);
            distinct.insert(key, shortened(error));
        }
    }
    let earlier = distinct.len().saturating_sub(LINES_SHOWN);
    distinct.into_values().skip(earlier).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_is_told_once_and_noise_not_at_all() {
        let log = "I0101 10:00:00.1 1 server.go:1] Starting\n\
                   E0101 10:00:01.1 1 pod.go:2] back-off 10s restarting kube-apiserver\n\
                   E0101 10:00:02.1 1 lease.go:3] dial tcp 10.0.0.1:6443: connect: connection refused\n\
                   Error: unknown flag: --gone\n\
                   E0101 10:00:03.1 1 pod.go:2] back-off 20s restarting kube-apiserver\n\
                   Every [thing] else";
        assert_eq!(
            errors(log.lines()),
            ["Error: unknown flag: --gone", "back-off 20s restarting kube-apiserver"]
        );
    }

    #[test]
    fn the_next_step_follows_the_deepest_cause() {
        for (told, expected) in [
            ("hash did not change after 5m0s\nError: unknown flag: --x", Some("Remove that flag")),
            ("hash did not change after 5m0s", Some("If the logs")),
            ("[ERROR CoreDNSMigration]: x", Some("Set kube_dns_managed_by")),
            ("[ERROR SystemVerification]: x", Some("Mend what")),
            ("something new", None),
        ] {
            let step = next_step(told);
            assert_eq!(
                step.zip(expected).map(|(step, start)| step.starts_with(start)),
                expected.map(|_| true)
            );
            assert_eq!(step.is_some(), expected.is_some(), "{told}");
        }
    }
}
