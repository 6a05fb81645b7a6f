//! Every finding that muster can report, in the order of docs/findings.md, which is written from
//! this file. A name is released: `kube_waive` and `kube_repair` take it, so it never changes.

use std::fmt;

use serde::{Serialize, Serializer};

/// How much a finding matters to a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// It is only shown.
    Warning,
    /// muster repairs it without asking.
    Harmless,
    /// It stops the run, and offers a waiver.
    Risk,
    /// The run is expected to fail, so no waiver is offered. One is taken all the same, because a
    /// rule can be wrong about a site.
    Blocker,
    /// No waiver lifts it: past it there is no plan to follow, or none that keeps the version skew
    /// policy, etcd's quorum and its data.
    FirmBlocker,
}

struct Entry {
    name: &'static str,
    weights: &'static [Weight],
    has_repair: bool,
}

/// One table of the page. The agent does without the prose.
#[cfg(feature = "controller")]
pub struct Group {
    pub title: &'static str,
    pub introduction: &'static [&'static str],
    pub findings: &'static [Description],
}

#[cfg(feature = "controller")]
pub struct Description {
    pub id: FindingId,
    /// The lines of the variant's doc comment.
    pub meaning: &'static [&'static str],
    pub repair: Option<&'static str>,
    pub lab: Option<&'static str>,
}

macro_rules! optional {
    () => {
        None::<&str>
    };
    ($text:literal) => {
        Some($text)
    };
}

/// An entry has the finding's meaning as its doc comment, its name, and its weights, the usual one
/// first. `repair` says what muster can do about it. `lab` names the scenario that stages it.
macro_rules! catalogue {
    ($(
        $(#[doc = $introduction:literal])*
        group $title:literal {$(
            $(#[doc = $meaning:literal])+
            $id:ident = $name:literal, [$($weight:ident),+]
                $(, repair: $repair:literal)? $(, lab: $lab:literal)?;
        )+}
    )+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum FindingId {
            $($($(#[doc = $meaning])+ $id,)+)+
        }

        /// In the order of the variants.
        static ENTRIES: &[Entry] = &[$($(
            Entry {
                name: $name,
                weights: &[$(Weight::$weight),+],
                has_repair: optional!($($repair)?).is_some(),
            },
        )+)+];

        #[cfg(feature = "controller")]
        pub static GROUPS: &[Group] = &[$(
            Group {
                title: $title,
                introduction: &[$($introduction),*],
                findings: &[$(
                    Description {
                        id: FindingId::$id,
                        meaning: &[$($meaning),+],
                        repair: optional!($($repair)?),
                        lab: optional!($($lab)?),
                    },
                )+],
            },
        )+];
    };
}

impl Entry {
    fn has_disruptive_repair(&self) -> bool {
        self.has_repair && !self.weights.contains(&Weight::Harmless)
    }
}

impl FindingId {
    fn entry(self) -> &'static Entry {
        &ENTRIES[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.entry().name
    }

    /// The usual weight comes first.
    pub fn weights(self) -> &'static [Weight] {
        self.entry().weights
    }

    /// Whether muster can repair it, but only if `kube_repair` allows that.
    pub fn has_disruptive_repair(self) -> bool {
        self.entry().has_disruptive_repair()
    }
}

/// The names that `kube_repair` takes besides `all`, sorted.
pub fn disruptive_repairs() -> Vec<&'static str> {
    let disruptive = ENTRIES.iter().filter(|entry| entry.has_disruptive_repair());
    let mut names: Vec<_> = disruptive.map(|entry| entry.name).collect();
    names.sort_unstable();
    names
}

impl fmt::Display for FindingId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl Serialize for FindingId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

catalogue! {
    /// Each saves what it replaces in `/var/lib/muster/saved` on the node.
    group "Repairs" {
        /// There is no Service `kube-dns`, and an application's Service holds the address that
        /// kubeadm wants for it: the tenth of the service subnet, usually 10.96.0.10.
        DnsAddressTaken = "dns-address-taken", [Blocker],
            repair: "Recreates that Service at a new address, and creates `kube-dns`. Its clients \
                must look it up again, and a load balancer may be made anew.",
            lab: "dns-address-taken";
        /// etcd listens on, or advertises, only loopback. It is a blocker if `kubeadm-config`
        /// itself says so.
        EtcdLoopback = "etcd-loopback", [Blocker],
            repair: "Adds the node's address to the manifest, a member at a time.",
            lab: "etcd-loopback";
        /// etcd's certificate lacks the node's address.
        EtcdCertificateAddress = "etcd-certificate-address", [Blocker],
            repair: "Issues a certificate with that address and the old names.",
            lab: "etcd-loopback";
        /// Only one of etcd and the API server speaks TLS.
        EtcdTlsMismatch = "etcd-tls-mismatch", [Blocker],
            repair: "Gives the other its TLS flags back. It never turns TLS off.",
            lab: "etcd-tls";
        /// A control plane's certificate has less than a day left. It is a blocker if the CA's key
        /// is not on the node.
        CertificateExpired = "certificate-expired", [Blocker],
            repair: "Renews the certificates everywhere, then restarts one control plane at a time.",
            lab: "certificate-expired";
        /// There is no Service `kube-dns`. Its address is free, or another Service of the DNS pods
        /// has it.
        DnsServiceMissing = "dns-service-missing", [Harmless],
            repair: "Creates it. If another Service has the address, that one gets a new address, \
                and nothing answers at the old one between two API calls.",
            lab: "foreign";
        /// CoreDNS's tag is no release or is newer than kubeadm's, or it has plugins from outside
        /// CoreDNS. It is a risk before 1.32, where kubeadm cannot skip CoreDNS, and when
        /// `kube_dns_managed_by` is `kubeadm`.
        CorednsUnmigratable = "coredns-unmigratable", [Harmless, Risk],
            repair: "Leaves CoreDNS as it is.",
            lab: "coredns-version";
        /// The Corefile has plugins that kubeadm cannot migrate.
        CorednsPlugins = "coredns-plugins", [Harmless],
            repair: "Lets kubeadm go on, and puts the old CoreDNS back if the new pods do not \
                start, as it does in any upgrade. A lone replica is down until then.",
            lab: "coredns-plugins";
        /// A static pod has a sidecar, variables, volumes, resources or probes that kubeadm would
        /// not write.
        ManifestCustomised = "manifest-customised", [Harmless],
            repair: "[Carries them](upgrading.md#what-is-kept) into the new manifest.",
            lab: "site-edits";
        /// The kubelet would restart under a new host name.
        HostRenamed = "host-renamed", [Harmless],
            repair: "Gives it `--hostname-override`.",
            lab: "node-name";
        /// kubeadm once gave the kubelet a flag that no longer does anything, and that the new
        /// kubelet lacks.
        KubeletFlagObsolete = "kubelet-flag-obsolete", [Harmless],
            repair: "Takes it out just before the restart.";
    }

    group "Versions and the inventory" {
        /// `kube_upgrade_path` lacks a minor version on the way.
        MinorSkipped = "minor-skipped", [FirmBlocker], lab: "minor-skipped";
        /// Part of the cluster is newer than the target.
        Downgrade = "downgrade", [FirmBlocker];
        /// At some step, a kubelet would be further behind than the version skew policy allows.
        KubeletTooOld = "kubelet-too-old", [FirmBlocker];
        /// The version is before 1.24.
        ClusterTooOld = "cluster-too-old", [FirmBlocker];
        /// No version of the control plane can be read.
        VersionUnknown = "version-unknown", [FirmBlocker];
        /// An old API server is not in the run, so a kubelet would pass it. A rollback needs every
        /// control plane.
        ControlPlaneLeftOut = "control-plane-left-out", [FirmBlocker], lab: "three-control-planes";
        /// A node is outside the run, and stays behind.
        NodeLeftOut = "node-left-out", [Warning], lab: "availability";
        /// muster cannot connect to a host, or cannot become root there.
        HostUnreachable = "host-unreachable", [FirmBlocker], lab: "upgrade";
        /// A host of the inventory has joined no cluster.
        NotJoined = "not-joined", [FirmBlocker];
        /// The cluster has no node of the name that a host gives itself.
        NotAMember = "not-a-member", [FirmBlocker];
        /// Two hosts of the inventory are the same node.
        DuplicateNode = "duplicate-node", [FirmBlocker];
        /// A control plane is not in `kube_control_plane`, or a worker is.
        RoleMismatch = "role-mismatch", [FirmBlocker];
        /// The new kubeadm cannot read `kubeadm-config`.
        ConfigApiRetired = "config-api-retired", [Blocker];
        /// The target is later than 1.37, where muster's tables end.
        ReleaseUnknown = "release-unknown", [Warning];
        /// A release on the way behaves otherwise, in ways that no rule can look for.
        ReleaseChanges = "release-changes", [Warning];
        /// A kubeadm configuration in `/etc/kubernetes` goes on naming the old version.
        InstallerFilesStale = "installer-files-stale", [Warning], lab: "from-kubespray";
        /// Every key of Kubernetes' apt repository has expired. The check needs `gpg` on the node.
        RepositoryKeyExpired = "repository-key-expired", [Risk];
        /// The upgrade goes through 1.30.0, whose kubeadm loses the kubelets' settings.
        ReleaseFaulty = "release-faulty", [Risk];
        /// The control plane lacks a new API server's image, and its registry says 404 or is out of
        /// reach. Only containerd with no mirror or proxy is judged, and no login is tried. In any
        /// case, staging pulls every image and stops before any disruption.
        ImageMissing = "image-missing", [Warning], lab: "image-missing";
        /// A deployed Helm release holds an API that the upgrade removes.
        RemovedApiInHelm = "removed-api-in-helm", [Risk];
        /// Clients have asked for an API that the upgrade removes. One API server is asked, and it
        /// knows of requests since it started.
        RemovedApiRequested = "removed-api-requested", [Warning];
    }

    group "Control planes and etcd" {
        /// The API does not answer, and no other finding says why.
        ApiDown = "api-down", [FirmBlocker], lab: "rollback";
        /// The runtime does not run a static pod, or an API server is not ready.
        ControlPlaneUnhealthy = "control-plane-unhealthy", [Risk];
        /// A static pod has no manifest.
        ManifestMissing = "manifest-missing", [FirmBlocker];
        /// A flag is in a manifest, but not in `kubeadm-config` or a patch.
        ManifestEdited = "manifest-edited", [Risk], lab: "hand-edits";
        /// A manifest was edited where `kubeadm-config` or a patch says otherwise, or lacks
        /// something that kubeadm will put back.
        ManifestOverridden = "manifest-overridden", [Warning];
        /// The manifests could not be compared with kubeadm's, or only for additions.
        ManifestUnchecked = "manifest-unchecked", [Warning];
        /// etcd or a control plane component is given a flag that its new version lacks. Preflight
        /// has a list; after staging, under containerd, each new program is asked about every flag.
        FlagRemoved = "flag-removed", [Blocker], lab: "site-edits";
        /// After staging, the new kubeadm cannot make the manifests from `kubeadm-config` and the
        /// patches.
        SettingsRefused = "settings-refused", [Risk], lab: "site-edits";
        /// `kubeadm-config` has a feature gate that the new kubeadm lacks.
        KubeadmGateRemoved = "kubeadm-gate-removed", [Blocker];
        /// The API server's `--runtime-config` names an API that the upgrade removes.
        RuntimeConfigRemoved = "runtime-config-removed", [Risk];
        /// Several control planes have no endpoint, or one that is one of them, and the nodes have
        /// no load balancers of their own. `install.yml` says so too.
        SingleEndpoint = "single-endpoint", [Warning];
        /// An external or pinned etcd is a minor version behind kubeadm's, or older than kubeadm
        /// accepts.
        EtcdOutdated = "etcd-outdated", [Warning], lab: "kubekey";
        /// An etcd member does not answer a read. It is a risk if etcd is external and other
        /// members do answer.
        EtcdMemberDown = "etcd-member-down", [FirmBlocker, Risk], lab: "three-control-planes";
        /// etcd has a learner, so a join is unfinished.
        EtcdLearner = "etcd-learner", [Blocker];
        /// etcd has raised an alarm, such as `NOSPACE`.
        EtcdAlarm = "etcd-alarm", [Blocker];
        /// etcd's database takes over 90% of its quota.
        EtcdNearlyFull = "etcd-nearly-full", [Risk];
        /// etcd would go to 3.6 from below 3.5.32, or to 3.7 from below 3.6.11.
        EtcdPatchOld = "etcd-patch-old", [Warning], lab: "faults";
        /// `etcd.yaml` spells out default values, as kubeadm 1.28.0 to 1.28.2 wrote it.
        EtcdManifestDefaults = "etcd-manifest-defaults", [Warning];
        /// A CA's certificate has less than a day left. You must rotate it by hand.
        AuthorityExpired = "authority-expired", [Blocker];
        /// A kubelet's client certificate has expired. You must replace it by hand.
        KubeletCertificateExpired = "kubelet-certificate-expired", [Blocker];
        /// A certificate that an upgrade does not renew ends within 30 days.
        CertificateExpiring = "certificate-expiring", [Warning];
    }

    group "Nodes" {
        /// A node is not Ready, whether it is in the run or not.
        NodeNotReady = "node-not-ready", [Risk];
        /// No container runtime answers CRI v1.
        RuntimeSilent = "runtime-silent", [FirmBlocker], lab: "interrupted";
        /// There is no `kubelet.service` to restart.
        KubeletNotFound = "kubelet-not-found", [FirmBlocker];
        /// The kubelet's unit or an environment file gives a flag that the new version lacks.
        /// Preflight has a list; after staging, the new kubelet is asked about every flag.
        KubeletFlagRemoved = "kubelet-flag-removed", [Blocker], lab: "kubelet-flag";
        /// The new version refuses a feature gate. Only the staged kubelet can tell, so this comes
        /// after preflight, but before any disruption.
        FeatureGateRemoved = "feature-gate-removed", [Risk], lab: "feature-gate";
        /// `kubeadm-flags.env` is empty, and kubeadm 1.35.0 fails on that.
        KubeletFlagsEmpty = "kubelet-flags-empty", [Blocker];
        /// A kubelet's setting is on the node, but not in `kubelet-config` or a patch.
        KubeletConfigEdited = "kubelet-config-edited", [Risk], lab: "hand-edits";
        /// The kubelet's `--hostname-override` is not the node's name.
        NodeNameDiffers = "node-name-differs", [Blocker];
        /// The kubelet and containerd 1 use different cgroup drivers.
        CgroupDriverDiffers = "cgroup-driver-differs", [Risk];
        /// The node uses cgroup v1, which the kubelet refuses from 1.35 unless `failCgroupV1` is
        /// false.
        CgroupV1 = "cgroup-v1", [Risk];
        /// Linux is older than 4.19. It is a risk in 1.32 and 1.33, and later a warning.
        KernelTooOld = "kernel-too-old", [Risk, Warning];
        /// The node runs containerd 1, and the target is 1.38 or later.
        RuntimeTooOld = "runtime-too-old", [Risk];
        /// containerd's makers do not support its version with the target.
        RuntimeUnsupported = "runtime-unsupported", [Warning];
        /// CRI-O is a minor version behind the target. Further behind, it is a risk.
        CrioBehind = "crio-behind", [Warning, Risk];
        /// The node's clock is more than 10 s from the API server's.
        ClockSkew = "clock-skew", [Risk];
        /// There is no room for the programs, the snapshots or kubeadm's copy of etcd.
        DiskLow = "disk-low", [Risk];
        /// containerd lacks the `pause` image that it is set to use.
        SandboxImageMissing = "sandbox-image-missing", [Warning];
        /// A worker lacks the client for NFS, iSCSI or RBD volumes.
        StorageClientMissing = "storage-client-missing", [Warning];
    }

    group "Drains and DNS" {
        /// A drain would delete pods that have no controller. A waiver lets it.
        BarePods = "bare-pods", [Risk], lab: "disruption-budget";
        /// A drain would delete the data in emptyDir volumes. A waiver lets it.
        EmptyDirData = "empty-dir-data", [Risk], lab: "disruption-budget";
        /// A PodDisruptionBudget allows no eviction. `disruption-budget:NAMESPACE/NAME` waives one,
        /// which is then a warning. The drain waits for a waived budget, and never bypasses it.
        DisruptionBudget = "disruption-budget", [Risk, Warning], lab: "disruption-budget";
        /// No other node takes pods.
        NowhereToGo = "nowhere-to-go", [Risk], lab: "cordoned";
        /// Every other node has a taint, so ordinary pods stop during the drain.
        OnlyWorker = "only-worker", [Warning];
        /// A pinned CoreDNS, or the site's own, is a minor version behind kubeadm's.
        CorednsOutdated = "coredns-outdated", [Warning], lab: "kubekey";
        /// DNS pods are Pending, or none is ready.
        DnsDown = "dns-down", [Risk], lab: "cordoned";
        /// The only node is upgraded without a drain.
        SingleNode = "single-node", [Warning], lab: "external-etcd";
        /// `kube-dns` is not at the service subnet's tenth address, so kubeadm's CoreDNS step would
        /// fail.
        DnsAddressDiffers = "dns-address-differs", [Blocker];
        /// The service subnet has no tenth address, so kubeadm's CoreDNS step would fail.
        ServiceSubnetInvalid = "service-subnet-invalid", [Blocker];
        /// The site manages CoreDNS, and kubeadm before 1.32 cannot skip it.
        DnsWouldBeOverwritten = "dns-would-be-overwritten", [Blocker];
        /// kubeadm would point a kubelet at a DNS address that nothing serves.
        KubeletDnsBreaks = "kubelet-dns-breaks", [Risk];
        /// kubeadm would point a kubelet at another DNS address, which works.
        KubeletDnsChanges = "kubelet-dns-changes", [Warning];
    }

    group "Of a rollback" {
        /// etcd stays at its newer minor version.
        EtcdKept = "etcd-kept", [Warning], lab: "rollback";
        /// `etcd.yaml` is gone, so nothing says which version wrote the data.
        EtcdVersionUnknown = "etcd-version-unknown", [FirmBlocker];
        /// etcd's snapshot is missing, too new, of other members, or of an external etcd.
        SnapshotUnusable = "snapshot-unusable", [FirmBlocker], lab: "external-etcd";
        /// An upgraded node has no backup to go back to.
        BackupMissing = "backup-missing", [FirmBlocker];
        /// An upgraded node no longer has a program of the old version.
        ProgramNotKept = "program-not-kept", [FirmBlocker];
        /// An upgraded node is outside the run.
        KubeletLeftAhead = "kubelet-left-ahead", [Risk];
        /// The cluster would go back more than one minor version with etcd's present data.
        DataTooNew = "data-too-new", [Risk];
    }

    /// Each new machine is also judged as [nodes](#nodes) are for its kernel, cgroups, runtime,
    /// clock and disk, after the `before_run` hooks and before any other change.
    group "Of an installation" {
        /// A control plane does not answer, so `install.yml` cannot be sure that there is no
        /// cluster.
        ControlPlaneUnreachable = "control-plane-unreachable", [FirmBlocker], lab: "join";
        /// A machine has not joined, but holds part of a cluster.
        HalfInstalled = "half-installed", [FirmBlocker], lab: "join";
        /// A host belongs to a cluster, but no control plane in the inventory does.
        NotEmpty = "not-empty", [FirmBlocker];
        /// There is no cluster yet, and no control plane in the run to found one on.
        NoControlPlane = "no-control-plane", [FirmBlocker];
        /// A machine would join under another node's name.
        NodeNameTaken = "node-name-taken", [FirmBlocker];
        /// Not every API server is at the cluster's version, so no node can join.
        UpgradeUnfinished = "upgrade-unfinished", [FirmBlocker];
        /// The cluster has no `controlPlaneEndpoint`, so no control plane can join.
        NoEndpoint = "no-endpoint", [FirmBlocker];
        /// A new stacked member's folder holds an etcd's data.
        EtcdDataPresent = "etcd-data-present", [FirmBlocker], lab: "kubekey";
        /// The machine cannot connect to the cluster's endpoint.
        EndpointUnreachable = "endpoint-unreachable", [Blocker];
        /// kube-proxy calls the node itself, and no worker has a load balancer to copy.
        LocalBalancerMissing = "local-balancer-missing", [Risk];
        /// The other nodes have a pod network that no DaemonSet installs.
        NetworkNotAutomatic = "network-not-automatic", [Risk], lab: "from-kubespray";
        /// A new control plane lacks a file that the others read, such as an audit policy.
        ControlPlaneFilesMissing = "control-plane-files-missing", [Risk];
        /// `install.yml` follows the live cluster's version, not the inventory's.
        VersionDiffers = "version-differs", [Warning], lab: "join";
        /// The cluster keeps its own pod network.
        ForeignNetwork = "foreign-network", [Warning], lab: "foreign";
        /// The pod network's makers do not test its release with this Kubernetes.
        NetworkUnsupported = "network-unsupported", [Warning];
    }

    /// `reconfigure.yml`, `patch-nodes.yml`, `upgrade-runtime.yml` and `upgrade-etcd.yml` also stop for
    /// an unhealthy cluster and for a blocked drain, as an upgrade does.
    group "Of maintenance" {
        /// The inventory changes what a live cluster is built on, such as a subnet.
        SettingFixed = "setting-fixed", [Blocker], lab: "reconfigure";
        /// etcd has one or two members, and a node that runs one may be rebooted.
        QuorumLost = "quorum-lost", [Risk], lab: "patch";
        /// containerd's configuration uses something that containerd 2 drops without an error.
        RuntimeSettingRemoved = "runtime-setting-removed", [Blocker], lab: "runtime";
        /// containerd's makers do not test an upgrade between these two versions.
        RuntimeStepUntested = "runtime-step-untested", [Warning];
        /// etcd would skip a minor version, go back, or have a package's program replaced.
        EtcdStepRefused = "etcd-step-refused", [FirmBlocker], lab: "host-etcd";
        /// An etcd service would go to 3.6 from below 3.5.32, or to 3.7 from below 3.6.11.
        EtcdPatchNeeded = "etcd-patch-needed", [Risk], lab: "host-etcd";
    }

    group "Of a recovery" {
        /// An etcd member that would be given up still answers.
        MemberAlive = "member-alive", [FirmBlocker], lab: "recover";
        /// etcd has no quorum, although most of its members are still there.
        QuorumNotLost = "quorum-not-lost", [Risk];
        /// No control plane is left, and `kube_recover_from` names no backup.
        BackupNeeded = "backup-needed", [FirmBlocker], lab: "rebuild";
        /// The backup is damaged or incomplete, or `kube_version` is not its version.
        BackupUnusable = "backup-unusable", [FirmBlocker], lab: "rebuild";
        /// A control plane is alive, so the backup in `kube_recover_from` is not used.
        BackupNotUsed = "backup-not-used", [Warning], lab: "rebuild";
        /// A host of the inventory belongs to another cluster.
        OtherCluster = "other-cluster", [FirmBlocker];
        /// The cluster's etcd is external, and muster does not repair that.
        EtcdExternal = "etcd-external", [FirmBlocker];
        /// The backup is of an external etcd, and the new cluster gets a stacked one with its data.
        EtcdBecomesStacked = "etcd-becomes-stacked", [Risk];
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::releases::NEWEST_KNOWN_MINOR;

    #[test]
    fn no_two_findings_share_a_name() {
        let mut names = BTreeSet::new();
        for entry in ENTRIES {
            assert!(names.insert(entry.name), "{} is listed twice", entry.name);
        }
    }

    #[test]
    fn the_page_names_the_newest_known_release() {
        let mut all = GROUPS.iter().flat_map(|group| group.findings);
        let unknown = all.find(|finding| finding.id == FindingId::ReleaseUnknown).unwrap();
        assert!(unknown.meaning.concat().contains(&format!("1.{NEWEST_KNOWN_MINOR},")));
    }
}
