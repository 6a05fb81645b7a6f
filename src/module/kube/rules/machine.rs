//! Whether a node's system, runtime and disk suit the new version.

use std::collections::BTreeSet;

use super::{Finding, size, some_of};
use crate::module::kube::observe::Host;
use crate::module::kube::version::Version;

/// Beyond this, a certificate that another node has just signed is not yet valid here for long.
const TOLERATED_SKEW: i64 = 10;
/// One version's programs, and the copies of those that they replace.
const BYTES_PER_STEP: u64 = 400 << 20;
const STORAGE_CLIENTS: [(&str, &str); 3] =
    [("nfs", "mount.nfs"), ("iscsi", "iscsiadm"), ("rbd", "rbd")];

pub struct Needs<'a> {
    pub route: &'a [Version],
    /// kubeadm is told to ignore its `SystemVerification` check.
    pub system_unverified: bool,
    pub snapshot_bytes: u64,
    pub volume_kinds: &'a BTreeSet<String>,
}

fn first_two_numbers(text: &str) -> Option<(u32, u32)> {
    let mut numbers =
        text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|part| part.parse().ok());
    numbers.next().zip(numbers.next())
}

pub fn findings(host: &Host, needs: &Needs) -> Vec<Finding> {
    let (name, machine) = (&host.name, &host.machine);
    let Some(target) = needs.route.last() else { return Vec::new() };
    let mut findings = Vec::new();
    if let Some(skew) = machine.clock_skew.filter(|skew| skew.abs() > TOLERATED_SKEW) {
        let evidence = format!("The clock of {name} is {skew:+} s from the API server's");
        findings.push(
            Finding::risk("clock-skew", evidence, "Synchronise the clocks")
                .so("Renewed certificates may be refused as not yet valid"),
        );
    }
    if target.minor >= 32
        && !needs.system_unverified
        && first_two_numbers(&machine.kernel).is_some_and(|kernel| kernel < (4, 19))
    {
        let advice =
            "Boot a newer kernel, or add SystemVerification to kubeadm_ignore_preflight_errors";
        let finding = Finding::risk(
            "kernel-too-old",
            format!("{name} runs Linux {}", machine.kernel),
            advice,
        );
        findings
            .push(finding.so("From 1.32, kubeadm can refuse it with `[ERROR SystemVerification]`"));
    }
    let accepts_v1 =
        machine.kubelet_config.get("failCgroupV1").is_some_and(|fails| fails == "false");
    if target.minor >= 35 && machine.cgroup_v1 && !(accepts_v1 && needs.system_unverified) {
        let advice = "Boot with cgroup v2; or set failCgroupV1 to false, and add SystemVerification to kubeadm_ignore_preflight_errors";
        findings.push(
            Finding::risk("cgroup-v1", format!("{name} uses cgroup v1"), advice)
                .so("From 1.35, the kubelet exits"),
        );
    }
    let containerd = host.runtime.as_ref().and_then(|runtime| runtime.strip_prefix("containerd "));
    if let Some(release) =
        containerd.filter(|release| target.minor >= 38 && first_two_numbers(release) < Some((2, 0)))
    {
        let finding = Finding::risk(
            "runtime-too-old",
            format!("{name} runs containerd {release}"),
            "Upgrade it to 2 first, with the node drained",
        );
        findings.push(finding.so("Kubernetes 1.38 is announced to drop containerd 1"));
    }
    if let Some([kubelet, runtime]) =
        machine.cgroup_drivers.as_ref().filter(|[kubelet, runtime]| kubelet != runtime)
    {
        let evidence = format!(
            "On {name}, the kubelet's cgroup driver is {kubelet} and the runtime's is {runtime}"
        );
        let finding = Finding::risk(
            "cgroup-driver-differs",
            evidence,
            "Use systemd for both, with the node drained",
        );
        findings.push(finding.so("Pods that the upgrade restarts may keep restarting"));
    }
    if let Some(image) = &machine.missing_sandbox_image {
        let evidence = format!("The runtime on {name} starts every pod from {image}, and lacks it");
        let finding = Finding::warning(
            "sandbox-image-missing",
            evidence,
            "Load it, or name an image that the node has",
        );
        findings
            .push(finding.so("Unless it can be pulled, no pod starts there, static pods included"));
    }
    let clients = STORAGE_CLIENTS.iter().filter(|(kind, tool)| {
        !host.control_plane
            && needs.volume_kinds.contains(*kind)
            && machine.tools.iter().all(|found| found != tool)
    });
    findings.extend(some_of(clients.map(|(_, tool)| tool)).map(|tools| {
        Finding::warning(
            "storage-client-missing",
            format!("PersistentVolumes need {tools}, which {name} lacks"),
            "Install that",
        )
        .so("Pods that a drain sends there cannot mount them")
    }));
    findings.extend(disk_finding(host, needs));
    findings
}

fn disk_finding(host: &Host, needs: &Needs) -> Option<Finding> {
    let steps = needs.route.len() as u64;
    // A snapshot for each step, and one more while it is verified.
    let snapshots = if host.control_plane { needs.snapshot_bytes * (steps + 1) } else { 0 };
    let mut demands =
        vec![("/var/lib/muster", host.machine.free_bytes, steps * BYTES_PER_STEP + snapshots)];
    let stacked = host.plane.as_ref().and_then(|plane| plane.stacked.as_ref());
    demands.extend(
        stacked.map(|etcd| {
            ("/etc/kubernetes/tmp", etcd.free_bytes, etcd.data_bytes * steps + snapshots)
        }),
    );
    let (folder, free, needed) = demands.into_iter().find(|(_, free, needed)| free < needed)?;
    let evidence =
        format!("{} has {} free for {folder}, and needs {}", host.name, size(free), size(needed));
    let advice = "Free some space: nothing prunes /etc/kubernetes/tmp or /var/lib/muster/backups";
    Some(
        Finding::risk("disk-low", evidence, advice)
            .so("Staging or a backup would fail, as in `failed to back up etcd data`"),
    )
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts, version};
    use super::*;

    #[test]
    fn a_machine_is_judged_for_the_version_that_it_will_run() {
        type Change = fn(&mut Host);
        let cases: [(Change, &str, bool, &str); 16] = [
            (|_| {}, "1.37.1", false, ""),
            (|host| host.machine.clock_skew = Some(-11), "1.34.3", false, "Waived clock-skew"),
            (|host| host.machine.clock_skew = Some(2), "1.34.3", false, ""),
            (
                |host| host.machine.kernel = "4.18.0-553.el8".into(),
                "1.32.0",
                false,
                "Waived kernel-too-old",
            ),
            (|host| host.machine.kernel = "4.18.0-553.el8".into(), "1.32.0", true, ""),
            (|host| host.machine.kernel = "4.18.0-553.el8".into(), "1.31.0", false, ""),
            (|host| host.machine.cgroup_v1 = true, "1.34.3", false, ""),
            (|host| host.machine.cgroup_v1 = true, "1.35.1", true, "Waived cgroup-v1"),
            (
                |host| {
                    host.machine.cgroup_v1 = true;
                    host.machine.kubelet_config.insert("failCgroupV1".into(), "false".into());
                },
                "1.35.1",
                true,
                "",
            ),
            (|_| {}, "1.38.0", false, "Waived runtime-too-old"),
            (|host| host.runtime = Some("containerd v2.1.4".into()), "1.38.0", false, ""),
            (
                |host| {
                    host.machine.cgroup_drivers = Some(["systemd", "cgroupfs"].map(String::from))
                },
                "1.34.3",
                false,
                "Waived cgroup-driver-differs",
            ),
            (
                |host| host.machine.missing_sandbox_image = Some("pause".into()),
                "1.34.3",
                false,
                "Warning sandbox-image-missing",
            ),
            (|host| host.control_plane = false, "1.34.3", false, "Warning storage-client-missing"),
            (|host| host.machine.free_bytes = BYTES_PER_STEP, "1.34.3", false, "Waived disk-low"),
            (
                |host| host.plane.as_mut().unwrap().stacked.as_mut().unwrap().data_bytes = 1 << 50,
                "1.34.3",
                false,
                "Waived disk-low",
            ),
        ];
        for (index, (change, target, system_unverified, expected)) in cases.into_iter().enumerate()
        {
            let mut host = Site::at("1.33.4").hosts.remove(0);
            change(&mut host);
            let volume_kinds = &["nfs".to_owned()].into();
            let needs = Needs {
                route: &[version(target)],
                system_unverified,
                snapshot_bytes: 1,
                volume_kinds,
            };
            assert_eq!(verdicts(&findings(&host, &needs)), expected, "case {index}");
        }
    }
}
