//! Whether a node's system, runtime and disk suit the new version.

use std::collections::BTreeSet;

use super::{Finding, FindingId, Weight, size, some_of};
use crate::observe::Host;
use crate::releases;
use crate::version::{Version, major_minor};

/// In seconds. A node whose clock lags refuses a new certificate as not yet valid for that long.
const TOLERATED_SKEW: i64 = 10;
/// One version's programs, and the copies of those that they replace.
const BYTES_PER_STEP: u64 = 400 << 20;
const STORAGE_CLIENTS: [(&str, &str); 3] =
    [("nfs", "mount.nfs"), ("iscsi", "iscsiadm"), ("rbd", "rbd")];

pub struct Needs<'a> {
    pub route: &'a [Version],
    /// kubeadm is told to ignore its `SystemVerification` check.
    pub system_unverified: bool,
    /// The kubelets' shared configuration sets `failCgroupV1` to false.
    pub accepts_cgroup_v1: bool,
    pub snapshot_bytes: u64,
    pub volume_kinds: &'a BTreeSet<String>,
}

pub fn findings(host: &Host, needs: &Needs) -> Vec<Finding> {
    let (name, machine) = (&host.name, &host.machine);
    let Some(target) = needs.route.last() else { return Vec::new() };
    let mut findings = Vec::new();
    if let Some(skew) = machine.clock_skew
        && skew.abs() > TOLERATED_SKEW
    {
        let evidence = format!("The clock of {name} is {skew:+} s from the API server's");
        findings.push(
            Finding::new(FindingId::ClockSkew, evidence, "Synchronise the clocks")
                .so("Renewed certificates may be refused as not yet valid"),
        );
    }
    findings.extend(kernel_finding(host, needs));
    let accepts_v1 = machine.accepts_cgroup_v1.unwrap_or(needs.accepts_cgroup_v1);
    if target.minor >= releases::FIRST_MINOR_REFUSING_CGROUP_V1
        && machine.cgroup_v1
        && !(accepts_v1 && needs.system_unverified)
    {
        let advice = "Boot with cgroup v2; or set failCgroupV1 to false in the ConfigMap \
                      kube-system/kubelet-config (in the kubelet's file, if it has one of its own), \
                      and add SystemVerification to kubeadm_ignore_preflight_errors";
        findings.push(
            Finding::new(FindingId::CgroupV1, format!("{name} uses cgroup v1"), advice)
                .so("From 1.35, the kubelet exits"),
        );
    }
    findings.extend(runtime_finding(host, *target));
    if let Some([kubelet, runtime]) = &machine.cgroup_drivers
        && kubelet != runtime
    {
        let evidence = format!(
            "On {name}, the kubelet's cgroup driver is {kubelet} and the runtime's is {runtime}"
        );
        let finding = Finding::new(
            FindingId::CgroupDriverDiffers,
            evidence,
            "Use systemd for both, with the node drained",
        );
        findings.push(finding.so("Pods that start there may keep restarting"));
    }
    if let Some(image) = &machine.missing_sandbox_image {
        let evidence = format!("The runtime on {name} starts every pod from {image}, and lacks it");
        let finding = Finding::new(
            FindingId::SandboxImageMissing,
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
    if let Some(tools) = some_of(clients.map(|(_, tool)| tool)) {
        let evidence = format!("PersistentVolumes need {tools}, which {name} lacks");
        findings.push(
            Finding::new(FindingId::StorageClientMissing, evidence, "Install that")
                .so("Pods that a drain sends there cannot mount them"),
        );
    }
    findings.extend(disk_finding(host, needs));
    findings
}

fn kernel_finding(host: &Host, needs: &Needs) -> Option<Finding> {
    let kernel = &host.machine.kernel;
    let is_judged = needs.route.last()?.minor >= releases::FIRST_MINOR_REFUSING_OLD_KERNELS;
    if !is_judged || needs.system_unverified || major_minor(kernel)? >= (4, 19) {
        return None;
    }
    let refusing =
        releases::FIRST_MINOR_REFUSING_OLD_KERNELS..releases::FIRST_MINOR_WARNING_OF_OLD_KERNELS;
    let evidence = format!("{} runs Linux {kernel}", host.name);
    Some(if needs.route.iter().any(|version| refusing.contains(&version.minor)) {
        let advice =
            "Boot a newer kernel, or add SystemVerification to kubeadm_ignore_preflight_errors";
        Finding::new(FindingId::KernelTooOld, evidence, advice)
            .so("kubeadm 1.32 and 1.33 can refuse it with `[ERROR SystemVerification]`")
    } else {
        Finding::new(FindingId::KernelTooOld, evidence, "Boot a newer kernel")
            .with_weight(Weight::Warning)
            .so("Kubernetes is no longer tested on it")
    })
}

fn runtime_finding(host: &Host, target: Version) -> Option<Finding> {
    let runtime = host.runtime.as_deref()?;
    let (kind, release) = runtime.split_once(' ')?;
    let (line, evidence) = (major_minor(release)?, format!("{} runs {runtime}", host.name));
    let upgrade_to = |(major, minor): (u32, u32)| {
        let how = if kind == "containerd" { "upgrade-runtime.yml" } else { "the node drained" };
        format!("Upgrade it to {major}.{minor}, with {how}")
    };
    match kind {
        "containerd" => {
            let least = releases::LEAST_CONTAINERD.at(target.minor)?;
            if line >= least {
                return None;
            }
            Some(if target.minor >= releases::FIRST_MINOR_WITHOUT_CONTAINERD_1 && line < (2, 0) {
                Finding::new(FindingId::RuntimeTooOld, evidence, upgrade_to(least))
                    .so("Kubernetes 1.38 is announced to drop containerd 1")
            } else {
                Finding::new(FindingId::RuntimeUnsupported, evidence, upgrade_to(least))
                    .so(format!("Its makers do not support it with {target}"))
            })
        }
        // CRI-O's minor versions are Kubernetes' own.
        "cri-o" if line < (1, target.minor) => {
            let weight = if line.1 + 1 < target.minor { Weight::Risk } else { Weight::Warning };
            let finding =
                Finding::new(FindingId::CrioBehind, evidence, upgrade_to((1, target.minor)))
                    .with_weight(weight);
            Some(finding.so("Each CRI-O is made for one Kubernetes, and muster moves neither it nor its repository"))
        }
        _ => None,
    }
}

/// It matters only on a node whose programs are upgraded as packages.
pub fn repository_finding(host: &Host) -> Option<Finding> {
    let evidence = format!(
        "On {}, the key of Kubernetes' package repository has expired: {}",
        host.name,
        some_of(&host.machine.expired_keyrings)?
    );
    let advice = "Fetch the repository's Release.key into that file again, or set kube_programs_from to `files`";
    Some(
        Finding::new(FindingId::RepositoryKeyExpired, evidence, advice)
            .so("apt would refuse the new packages"),
    )
}

pub fn installer_finding(hosts: &[&Host], target: Version) -> Option<Finding> {
    let files = hosts.iter().flat_map(|host| &host.machine.installer_files);
    let stale: BTreeSet<_> =
        files.filter(|(_, version)| **version != target).map(|(file, _)| file).collect();
    let evidence = format!(
        "An installer left files that will go on naming an older version: {}",
        some_of(stale)?
    );
    let advice = format!(
        "Set the version to {target} in that installer's own settings before it runs again"
    );
    Some(
        Finding::new(FindingId::InstallerFilesStale, evidence, advice)
            .so("kubeadm does not read them, but the installer would put the old version back"),
    )
}

fn disk_finding(host: &Host, needs: &Needs) -> Option<Finding> {
    let steps = needs.route.len() as u64;
    // A snapshot for each step, and one more while it is verified.
    let snapshots = if host.control_plane { needs.snapshot_bytes * (steps + 1) } else { 0 };
    let mut demands =
        vec![("/var/lib/muster", host.machine.free_bytes, steps * BYTES_PER_STEP + snapshots)];
    if let Some(plane) = &host.plane
        && let Some(etcd) = &plane.stacked
    {
        // kubeadm copies etcd's data there at each step.
        demands.push(("/etc/kubernetes/tmp", etcd.free_bytes, etcd.data_bytes * steps + snapshots));
    }
    let (folder, free, needed) = demands.into_iter().find(|(_, free, needed)| free < needed)?;
    let evidence =
        format!("{} has {} free for {folder}, and needs {}", host.name, size(free), size(needed));
    let advice = "Free some space: nothing prunes /etc/kubernetes/tmp or /var/lib/muster/backups";
    Some(
        Finding::new(FindingId::DiskLow, evidence, advice)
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
        let cases: [(Change, &str, bool, &str); 21] = [
            (|_| {}, "1.35.1", false, ""),
            (|_| {}, "1.36.1", false, "Warning runtime-unsupported"),
            (|host| host.runtime = Some("cri-o 1.34.1".into()), "1.34.3", false, ""),
            (
                |host| host.runtime = Some("cri-o 1.33.2".into()),
                "1.34.3",
                false,
                "Warning crio-behind",
            ),
            (
                |host| host.runtime = Some("cri-o 1.32.2".into()),
                "1.34.3",
                false,
                "Waived crio-behind",
            ),
            (
                |host| host.machine.kernel = "4.18.0-553.el8".into(),
                "1.34.3",
                false,
                "Warning kernel-too-old",
            ),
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
                    host.machine.accepts_cgroup_v1 = Some(true);
                },
                "1.35.1",
                true,
                "",
            ),
            (|_| {}, "1.38.0", false, "Waived runtime-too-old"),
            (|host| host.runtime = Some("containerd v2.3.4".into()), "1.38.0", false, ""),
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
                accepts_cgroup_v1: false,
                snapshot_bytes: 1,
                volume_kinds,
            };
            assert_eq!(verdicts(&findings(&host, &needs)), expected, "case {index}");
        }
    }
}
