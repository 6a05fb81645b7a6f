//! What muster knows of each Kubernetes release. Every table is keyed by Kubernetes' minor version.
//!
//! To add a minor version:
//! 1. From kubeadm's `constants.go`, extend [`COREDNS`], [`ETCD`] and [`LEAST_EXTERNAL_ETCD`]; from
//!    its `features.go`, [`REMOVED_KUBEADM_GATES`].
//! 2. From the changelog's "Urgent Upgrade Notes" and "Deprecation", and the API deprecation guide,
//!    extend the other `REMOVED_` tables and [`NOTES`].
//! 3. If etcd's minor version moves, read its upgrade guide for [`ETCD_BEFORE_LEAVING`] and
//!    [`REMOVED_ETCD_FLAGS`].
//! 4. From containerd's `RELEASES.md`, extend [`LEAST_CONTAINERD`].
//! 5. From Calico's and Cilium's manuals, extend the table in `network/releases.rs`.
//! 6. Raise [`NEWEST_KNOWN_MINOR`], here and in `rules/catalogue.rs`.

use super::etcd::Release;
use super::version::Version;

/// A later target gets the warning `release-unknown`.
pub const NEWEST_KNOWN_MINOR: u32 = 37;

pub const FIRST_MINOR_WITH_V1BETA4: u32 = 31;
pub const FIRST_MINOR_REFUSING_OLD_KERNELS: u32 = 32;
/// From here on, kubeadm only warns of an old kernel.
pub const FIRST_MINOR_WARNING_OF_OLD_KERNELS: u32 = 34;
pub const FIRST_MINOR_REFUSING_CGROUP_V1: u32 = 35;
pub const FIRST_MINOR_WITHOUT_CONTAINERD_1: u32 = 38;
/// Kubernetes built the images before this tag itself, and left the tool out.
pub const FIRST_ETCD_WITH_ETCDUTL: &str = "3.6.5-0";

/// Rows of the first minor version that each holds for, in rising order.
pub struct Table<T: 'static>(&'static [(u32, T)]);

impl<T: Copy> Table<T> {
    /// The row in force at that minor version.
    pub fn at(&self, minor: u32) -> Option<T> {
        self.0.iter().rfind(|(first, _)| *first <= minor).map(|(_, value)| *value)
    }

    /// The rows that come into force after `from`, up to `target`.
    pub fn between(&self, from: Version, target: Version) -> impl Iterator<Item = (u32, T)> {
        let minors = from.minor + 1..=target.minor;
        self.0.iter().copied().filter(move |(first, _)| minors.contains(first))
    }
}

impl Table<&'static str> {
    /// Whether any row up to that minor version has this among its words. One that ends in `*`
    /// stands for all that begin so.
    pub fn lists(&self, name: &str, minor: u32) -> bool {
        let rows = self.0.iter().filter(|(first, _)| *first <= minor);
        rows.flat_map(|(_, words)| words.split(' ')).any(|word| match word.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == word,
        })
    }
}

const fn etcd(minor: u32, patch: u32) -> Release {
    Release { minor, patch }
}

/// The newest CoreDNS in any patch.
pub const COREDNS: Table<&str> = Table(&[
    (24, "1.8.6"),
    (25, "1.9.3"),
    (27, "1.10.1"),
    (29, "1.11.1"),
    (30, "1.11.3"),
    (33, "1.12.0"),
    (34, "1.12.1"),
    (35, "1.13.1"),
    (36, "1.14.2"),
    (37, "1.14.7"),
]);

/// The minor version of the etcd 3 that kubeadm deploys.
pub const ETCD: Table<u32> = Table(&[(24, 5), (34, 6), (37, 7)]);
/// What etcd's upgrade guide asks for, before the Kubernetes that leaves that minor version.
pub const ETCD_BEFORE_LEAVING: Table<Release> = Table(&[(34, etcd(5, 32)), (37, etcd(6, 11))]);
/// The same, by etcd's own minor version.
pub fn etcd_before_leaving(minor: u32) -> Option<Release> {
    ETCD_BEFORE_LEAVING.0.iter().map(|(_, release)| *release).find(|it| it.minor == minor)
}

/// What kubeadm's check `ExternalEtcdVersion` wants.
pub const LEAST_EXTERNAL_ETCD: Table<Release> = Table(&[(31, etcd(5, 11)), (34, etcd(5, 24))]);
/// The oldest line that containerd's makers support it with.
pub const LEAST_CONTAINERD: Table<(u32, u32)> = Table(&[(26, (1, 6)), (35, (1, 7)), (36, (2, 2))]);

pub const REMOVED_APIS: Table<&str> = Table(&[
    (
        25,
        "autoscaling/v2beta1 batch/v1beta1 discovery.k8s.io/v1beta1 events.k8s.io/v1beta1 \
         node.k8s.io/v1beta1 policy/v1beta1",
    ),
    (26, "autoscaling/v2beta2 flowcontrol.apiserver.k8s.io/v1beta1"),
    (27, "storage.k8s.io/v1beta1"),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2"),
    (32, "flowcontrol.apiserver.k8s.io/v1beta3"),
    (37, "scheduling.k8s.io/v1alpha2"),
]);

pub const REMOVED_CONFIGURATIONS: Table<&str> =
    Table(&[(27, "kubeadm.k8s.io/v1beta2"), (37, "kubeadm.k8s.io/v1beta3")]);

pub const REMOVED_KUBEADM_GATES: Table<&str> = Table(&[
    (24, "IPv6DualStack"),
    (26, "UnversionedKubeletConfigMap"),
    (31, "UpgradeAddonsBeforeControlPlane"),
    (33, "EtcdLearnerMode"),
    (35, "WaitForAllControlPlaneComponents"),
    (36, "ControlPlaneKubeletLocalMode"),
    (37, "NodeLocalCRISocket PublicKeysECDSA"),
]);

// The tables of flags let preflight speak early. Once the new programs are staged, each is asked
// about every flag, so a gap here costs only time.

/// Of the kubelet and of every control plane component.
pub const REMOVED_LOGGING_FLAGS: Table<&str> = Table(&[(
    26,
    "add-dir-header alsologtostderr log-backtrace-at log-dir log-file log-file-max-size \
     logtostderr one-output skip-headers skip-log-headers stderrthreshold",
)]);

pub const REMOVED_KUBELET_FLAGS: Table<&str> = Table(&[
    (27, "container-runtime master-service-namespace"),
    (30, "azure-container-registry-config"),
    (31, "iptables-drop-bit iptables-masquerade-bit keep-terminated-pod-volumes"),
    (34, "cloud-config register-schedulable"),
    (35, "pod-infra-container-image"),
    (
        37,
        "application-metrics-count-limit boot-id-file container-hints containerd \
         containerd-namespace enable-load-reader event-storage-age-limit event-storage-event-limit \
         global-housekeeping-interval log-cadvisor-usage machine-id-file storage-driver-*",
    ),
]);

// Some flags in the rows for 1.33 went earlier; that is the first release checked to lack them.

pub const REMOVED_API_SERVER_FLAGS: Table<&str> = Table(&[(
    33,
    "cloud-config cloud-provider enable-swagger-ui master-service-namespace \
     service-account-api-audiences",
)]);

pub const REMOVED_CONTROLLER_MANAGER_FLAGS: Table<&str> = Table(&[
    (
        33,
        "deleting-pods-qps enable-taint-manager experimental-cluster-signing-duration \
         horizontal-pod-autoscaler-downscale-delay horizontal-pod-autoscaler-upscale-delay \
         pod-eviction-timeout register-retry-count volume-host-allow-local-loopback \
         volume-host-cidr-denylist",
    ),
    (37, "concurrent-service-syncs"),
]);

pub const REMOVED_SCHEDULER_FLAGS: Table<&str> = Table(&[(33, "lock-object-name")]);

/// Unlike the others, by etcd's own minor version.
pub const REMOVED_ETCD_FLAGS: Table<&str> = Table(&[
    (6, "enable-v2 experimental-enable-v2v3 proxy proxy-*"),
    (7, "discovery discovery-proxy experimental-*"),
]);

/// Changes of behaviour that no rule can look for.
pub const NOTES: Table<&str> = Table(&[(
    37,
    "static pods may no longer refer to Secrets or ConfigMaps, a kubelet's `eventRecordQPS: 0` \
     means no limit, and kube-proxy's IPVS mode is deprecated",
)]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_holds_from_its_minor_on() {
        assert_eq!([23, 33, 34, 99].map(|minor| ETCD.at(minor)), [None, Some(5), Some(6), Some(7)]);
        for (flag, minor, is_gone) in [
            ("enable-v2", 5, false),
            ("enable-v2", 7, true),
            ("experimental-x", 6, false),
            ("experimental-x", 7, true),
            ("discovery-srv", 7, false),
        ] {
            assert_eq!(REMOVED_ETCD_FLAGS.lists(flag, minor), is_gone, "{flag} {minor}");
        }
    }

    #[test]
    fn the_newest_known_release_has_its_coredns() {
        assert_eq!(COREDNS.0.last().map(|(minor, _)| *minor), Some(NEWEST_KNOWN_MINOR));
    }
}
