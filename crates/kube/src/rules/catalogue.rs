//! Every finding that muster can report, in the order of docs/findings.md, which is written from
//! this file and from the steps in crates/cli/src/reference/finding_steps.md. A name is released:
//! `kube_waive` and `kube_repair` take it, so it never changes.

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

/// One section of the page. The agent does without the prose.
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
/// first. `repair` says what muster can do about it.
macro_rules! catalogue {
    ($(
        $(#[doc = $introduction:literal])*
        group $title:literal {$(
            $(#[doc = $meaning:literal])+
            $id:ident = $name:literal, [$($weight:ident),+] $(, repair: $repair:literal)?;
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
    /// muster can repair these itself. Each repair first saves the files that it replaces in
    /// `/var/lib/muster/saved` on the node.
    group "Repairs" {
        /// The cluster has no Service named `kube-dns`, and one of your applications' Services
        /// holds the address that kubeadm insists on for it. That is the tenth address of the
        /// Service subnet, usually 10.96.0.10.
        DnsAddressTaken = "dns-address-taken", [Blocker],
            repair: "It recreates your Service at a new address, and creates `kube-dns`. The \
                clients of your Service must look its address up again, and a Service of \
                type LoadBalancer may get a new load balancer.";
        /// etcd listens only on 127.0.0.1, or advertises only that address, so kubeadm cannot reach
        /// it at the node's own address. muster cannot repair this if the ConfigMap
        /// `kubeadm-config` itself asks for it.
        EtcdLoopback = "etcd-loopback", [Blocker],
            repair: "It adds the node's address to etcd's manifest, which restarts one member at \
                a time.";
        /// etcd's server certificate does not list the node's IP address among its subject
        /// alternative names (SANs), so kubeadm cannot connect to etcd there.
        EtcdCertificateAddress = "etcd-certificate-address", [Blocker],
            repair: "It issues a new certificate that has the node's address and all the old \
                names. It needs the key of etcd's CA on the node.";
        /// Only one of etcd and the API server speaks TLS to the other, so the API server cannot
        /// start. This is usually what a failed upgrade leaves behind.
        EtcdTlsMismatch = "etcd-tls-mismatch", [Blocker],
            repair: "It gives the component that lacks them its TLS flags back. It never turns \
                TLS off.";
        /// A certificate of a control plane has expired, or will within a day. The components then
        /// refuse each other with `x509: certificate has expired`. muster cannot repair this if the
        /// CA's key is not on the node.
        CertificateExpired = "certificate-expired", [Blocker],
            repair: "It renews the certificates on every control plane, and then restarts one \
                control plane at a time.";
        /// The cluster has no Service named `kube-dns`, which kubeadm needs. Its address, usually
        /// 10.96.0.10, is free or belongs to another Service of the DNS pods.
        DnsServiceMissing = "dns-service-missing", [Harmless],
            repair: "It creates `kube-dns`. If another DNS Service has the address, that Service \
                is recreated at a new one, and DNS does not answer for the moment between \
                the two API calls.";
        /// kubeadm cannot upgrade this CoreDNS, because its image tag is not a CoreDNS release or
        /// is newer than kubeadm's own, or because it uses plugins from outside CoreDNS. This is a
        /// risk before Kubernetes 1.32, where kubeadm cannot skip CoreDNS, and when
        /// `kube_dns_managed_by` is `kubeadm`.
        CorednsUnmigratable = "coredns-unmigratable", [Harmless, Risk],
            repair: "It saves the Corefile, and leaves CoreDNS as it is.";
        /// The Corefile uses plugins that are part of CoreDNS, but that kubeadm's migration does
        /// not know. The new CoreDNS may not accept their settings.
        CorednsPlugins = "coredns-plugins", [Harmless],
            repair: "It lets kubeadm go on. As in any upgrade, it puts the old CoreDNS back if \
                the new pods do not start. With only one replica, DNS is down until then.";
        /// Someone has added a sidecar, environment variables, volumes, resources or probes to a
        /// static pod's manifest. kubeadm alone would undo those edits.
        ManifestCustomised = "manifest-customised", [Harmless],
            repair: "It [carries the edits](upgrading.md) into the new manifest.";
        /// The machine's host name has changed since it joined the cluster. After a restart, its
        /// kubelet would use the new name and be refused.
        HostRenamed = "host-renamed", [Harmless],
            repair: "It gives the kubelet `--hostname-override` with the node's name.";
        /// An earlier kubeadm gave the kubelet a flag that no longer does anything, such as
        /// `--pod-infra-container-image`. The new kubelet would exit with `unknown flag`.
        KubeletFlagObsolete = "kubelet-flag-obsolete", [Harmless],
            repair: "It takes the flag out just before it restarts the kubelet.";
    }

    group "Versions and the inventory" {
        /// The upgrade would skip a minor version, such as 1.33 on the way from 1.32 to 1.34.
        /// Kubernetes must be upgraded one minor version at a time.
        MinorSkipped = "minor-skipped", [FirmBlocker];
        /// A control plane or a kubelet already runs a newer version than `kube_version`, and
        /// kubeadm cannot downgrade.
        Downgrade = "downgrade", [FirmBlocker];
        /// At some step of the upgrade, a kubelet would be further behind the API servers than the
        /// version skew policy allows. That is three minor versions, or one if the target is before
        /// 1.29.
        KubeletTooOld = "kubelet-too-old", [FirmBlocker];
        /// The cluster, or the version that you want to install, is older than Kubernetes 1.24,
        /// which is the oldest that muster handles.
        ClusterTooOld = "cluster-too-old", [FirmBlocker];
        /// muster cannot tell which version the control plane runs, from its images' tags or from
        /// `kubeadm-config`.
        VersionUnknown = "version-unknown", [FirmBlocker];
        /// A control plane that still runs the old version is not part of this run, so an upgraded
        /// kubelet would be newer than its API server. A rollback needs every control plane too.
        ControlPlaneLeftOut = "control-plane-left-out", [FirmBlocker];
        /// A node of the cluster is not in the inventory, or `--limit` leaves it out, so it stays
        /// at its old version.
        NodeLeftOut = "node-left-out", [Warning];
        /// muster cannot connect to a host over SSH, or cannot become root there.
        HostUnreachable = "host-unreachable", [FirmBlocker];
        /// A host in the inventory has not joined any cluster, so there is nothing on it to
        /// upgrade.
        NotJoined = "not-joined", [FirmBlocker];
        /// A host's kubelet has a node name that this cluster does not know. The host belongs to
        /// another cluster, or its Node object was deleted.
        NotAMember = "not-a-member", [FirmBlocker];
        /// Two hosts in the inventory are the same node of the cluster.
        DuplicateNode = "duplicate-node", [FirmBlocker];
        /// A host runs a control plane but is not in the group `kube_control_plane`, or is in that
        /// group but is a worker.
        RoleMismatch = "role-mismatch", [FirmBlocker];
        /// The ConfigMap `kubeadm-config` is written in an old API version that the new kubeadm
        /// cannot read.
        ConfigApiRetired = "config-api-retired", [Blocker];
        /// The target is later than 1.37, the newest release that this muster knows. It cannot warn
        /// you of flags and APIs that later releases remove.
        ReleaseUnknown = "release-unknown", [Warning];
        /// A release on the way changes how Kubernetes behaves, in a way that muster cannot check
        /// for you. The finding says what changes.
        ReleaseChanges = "release-changes", [Warning];
        /// Another installer, such as kubespray, left a kubeadm configuration in `/etc/kubernetes`
        /// that will go on naming the old version. kubeadm does not read it, but that installer
        /// would put the old version back.
        InstallerFilesStale = "installer-files-stale", [Warning];
        /// Every signing key that a node has for Kubernetes' apt repository has expired, so apt
        /// would refuse the new packages. muster can check this only where the node has `gpg`.
        RepositoryKeyExpired = "repository-key-expired", [Risk];
        /// The upgrade goes through Kubernetes 1.30.0, whose kubeadm loses the kubelets' settings.
        ReleaseFaulty = "release-faulty", [Risk];
        /// A control plane lacks the image of the new API server, and its registry does not have it
        /// or cannot be reached. muster checks this only for containerd without a mirror or a
        /// proxy, and does not log in. In any case, the upgrade pulls every image first, and stops
        /// before it disrupts anything if one is missing.
        ImageMissing = "image-missing", [Warning];
        /// A deployed Helm release contains objects of an API version that the upgrade removes.
        /// Afterwards, Helm would fail on that release with `no matches for kind`.
        RemovedApiInHelm = "removed-api-in-helm", [Risk];
        /// Some client has used an API version that the upgrade removes. muster asks one API
        /// server, which knows only of the requests since it last started.
        RemovedApiRequested = "removed-api-requested", [Warning];
    }

    group "Control planes and etcd" {
        /// The cluster's API server does not answer, and no other finding explains why.
        ApiDown = "api-down", [FirmBlocker];
        /// On one control plane, a static pod is not running or the API server is not ready. The
        /// cluster could be left with no API server while another control plane is upgraded.
        ControlPlaneUnhealthy = "control-plane-unhealthy", [Risk];
        /// A control plane lacks the manifest of one of its static pods in
        /// `/etc/kubernetes/manifests`.
        ManifestMissing = "manifest-missing", [FirmBlocker];
        /// A static pod's manifest has a flag that is neither in `kubeadm-config` nor in a patch,
        /// so the upgrade would drop it. An API server that loses its encryption flag cannot read
        /// any Secret.
        ManifestEdited = "manifest-edited", [Risk];
        /// A static pod's manifest was edited where `kubeadm-config` or a patch says something
        /// else, or lacks something that kubeadm will put back. The upgrade follows
        /// `kubeadm-config` and the patches.
        ManifestOverridden = "manifest-overridden", [Warning];
        /// muster could not compare a control plane's manifests with those that kubeadm would
        /// write, or could look only for additions. An edit of yours may be lost in the upgrade.
        ManifestUnchecked = "manifest-unchecked", [Warning];
        /// etcd or a control plane component is given a flag that its new version no longer has, so
        /// it would not start. Preflight checks the flags against a list. On containerd, the
        /// upgrade also tries every flag on the new programs once it has staged them.
        FlagRemoved = "flag-removed", [Blocker];
        /// The new kubeadm cannot write the manifests from `kubeadm-config` and your patches.
        /// muster tries that after staging, before it disrupts anything.
        SettingsRefused = "settings-refused", [Risk];
        /// `kubeadm-config` sets one of kubeadm's own feature gates that the new kubeadm no longer
        /// has, so it would refuse the whole configuration.
        KubeadmGateRemoved = "kubeadm-gate-removed", [Blocker];
        /// The API server's `--runtime-config` names an API version that the upgrade removes, so
        /// the new API server may not start.
        RuntimeConfigRemoved = "runtime-config-removed", [Risk];
        /// The cluster has several control planes, but the nodes reach the API through only one of
        /// them: it has no `controlPlaneEndpoint`, or that is one control plane's own address, and
        /// the nodes have no load balancers of their own. `install.yml` warns of this too.
        SingleEndpoint = "single-endpoint", [Warning];
        /// The upgrade leaves etcd as it is, because it is external or its image tag is pinned. It
        /// is a minor version behind the etcd that comes with the target, or older than kubeadm
        /// accepts.
        EtcdOutdated = "etcd-outdated", [Warning];
        /// An etcd member does not answer a read. With one more member down, as happens during an
        /// upgrade, etcd can lose its quorum. It is only a risk if etcd is external and other
        /// members answer, because muster restarts none of those.
        EtcdMemberDown = "etcd-member-down", [FirmBlocker, Risk];
        /// etcd has a learner, which is a member that does not vote yet. A control plane's join was
        /// left unfinished.
        EtcdLearner = "etcd-learner", [Blocker];
        /// etcd has raised an alarm, and refuses writes. `NOSPACE` means that its database has
        /// reached its quota (`database space exceeded`), and `CORRUPT` that a member's data
        /// differs from the others'.
        EtcdAlarm = "etcd-alarm", [Blocker];
        /// etcd's database takes more than 90% of its quota, which is 2 GiB unless you have set
        /// another. The upgrade's own writes could fill it.
        EtcdNearlyFull = "etcd-nearly-full", [Risk];
        /// The upgrade would take etcd to 3.6 from a release before 3.5.32, or to 3.7 from one
        /// before 3.6.11. etcd's maintainers advise against that, because members that were removed
        /// long ago can come back.
        EtcdPatchOld = "etcd-patch-old", [Warning];
        /// `etcd.yaml` spells out default values, as kubeadm 1.28.0 to 1.28.2 wrote it. If etcd's
        /// version does not change, kubeadm waits for a restart that never comes.
        EtcdManifestDefaults = "etcd-manifest-defaults", [Warning];
        /// The certificate of one of the cluster's certificate authorities (CA) has expired, or
        /// will within a day. Nothing that the CA has signed is accepted then. Neither kubeadm nor
        /// muster renews a CA.
        AuthorityExpired = "authority-expired", [Blocker];
        /// A kubelet's client certificate has expired, usually because the node was off when it was
        /// due for rotation. The kubelet cannot log in to the API server to get a new one.
        KubeletCertificateExpired = "kubelet-certificate-expired", [Blocker];
        /// A certificate that an upgrade does not renew expires within 30 days. It is a CA's own
        /// certificate, or one that an external CA has signed.
        CertificateExpiring = "certificate-expiring", [Warning];
    }

    group "Nodes" {
        /// A node of the cluster is NotReady. That matters even if it is not in this run, because
        /// kube-proxy cannot roll out, and kubeadm refuses a control plane in that state.
        NodeNotReady = "node-not-ready", [Risk];
        /// No container runtime on the node answers on the Container Runtime Interface (CRI) v1.
        RuntimeSilent = "runtime-silent", [FirmBlocker];
        /// The node has no systemd unit `kubelet.service`, or the program that the unit starts
        /// cannot be found. muster restarts the kubelet through that unit.
        KubeletNotFound = "kubelet-not-found", [FirmBlocker];
        /// The kubelet's systemd unit or one of its environment files gives it a flag that the new
        /// version no longer has, so it would exit with `unknown flag`. Preflight checks the flags
        /// against a list, and the upgrade also tries every flag on the new kubelet once it has
        /// staged it.
        KubeletFlagRemoved = "kubelet-flag-removed", [Blocker];
        /// The new version refuses a feature gate that the cluster sets, because the gate is gone
        /// or is locked to another value. Only the new kubelet can tell, so this appears after
        /// staging, but before anything is disrupted.
        FeatureGateRemoved = "feature-gate-removed", [Risk];
        /// A node's `/var/lib/kubelet/kubeadm-flags.env` holds no flag, and kubeadm 1.35.0 fails on
        /// that with `no flags found in file`.
        KubeletFlagsEmpty = "kubelet-flags-empty", [Blocker];
        /// A node's kubelet configuration has a setting that is neither in the ConfigMap
        /// `kubelet-config` nor in a patch, so kubeadm would overwrite it.
        KubeletConfigEdited = "kubelet-config-edited", [Risk];
        /// The kubelet's `--hostname-override` is not the name that the node has in the cluster.
        /// After a restart, the API server would refuse the kubelet.
        NodeNameDiffers = "node-name-differs", [Blocker];
        /// On one node, the kubelet and containerd 1 use different cgroup drivers. Pods that start
        /// there may keep restarting.
        CgroupDriverDiffers = "cgroup-driver-differs", [Risk];
        /// The node uses cgroup v1. From Kubernetes 1.35, the kubelet refuses to start there unless
        /// `failCgroupV1` is false.
        CgroupV1 = "cgroup-v1", [Risk];
        /// The node runs a Linux kernel older than 4.19. That is a risk for Kubernetes 1.32 and
        /// 1.33, whose kubeadm can refuse it, and a warning for later releases.
        KernelTooOld = "kernel-too-old", [Risk, Warning];
        /// The node runs containerd 1, and the target is Kubernetes 1.38 or later, which is
        /// announced to need containerd 2.
        RuntimeTooOld = "runtime-too-old", [Risk];
        /// containerd's maintainers do not support the node's version of it with the target version
        /// of Kubernetes.
        RuntimeUnsupported = "runtime-unsupported", [Warning];
        /// The node's CRI-O is a minor version behind the target version of Kubernetes. If it is
        /// further behind, this is a risk. muster does not upgrade CRI-O.
        CrioBehind = "crio-behind", [Warning, Risk];
        /// The node's clock differs from the API server's by more than 10 seconds. It may refuse a
        /// new certificate as not yet valid.
        ClockSkew = "clock-skew", [Risk];
        /// A node has too little free disk space for the new programs, for etcd's snapshots, or for
        /// the copy of etcd's data that kubeadm makes.
        DiskLow = "disk-low", [Risk];
        /// containerd is set to start every pod from a `pause` image that the node does not have.
        /// Unless it can be pulled, no pod can start there.
        SandboxImageMissing = "sandbox-image-missing", [Warning];
        /// The cluster has NFS, iSCSI or RBD volumes, and a worker lacks the program that mounts
        /// them. Pods that a drain moves there could not start.
        StorageClientMissing = "storage-client-missing", [Warning];
    }

    group "Drains and DNS" {
        /// A drain would delete pods that no Deployment or other controller manages, so nothing
        /// would start them again. If you waive the finding, the drain deletes them.
        BarePods = "bare-pods", [Risk];
        /// A drain would delete the data that pods keep in emptyDir volumes. If you waive the
        /// finding, the drain deletes it.
        EmptyDirData = "empty-dir-data", [Risk];
        /// A PodDisruptionBudget (PDB) allows no pod to be evicted, so a drain would wait and then
        /// fail. A budget that you have waived by name is only a warning. The drain still waits for
        /// it, and never bypasses it.
        DisruptionBudget = "disruption-budget", [Risk, Warning];
        /// Every other node is cordoned or NotReady, so the pods that a drain evicts, DNS included,
        /// would have nowhere to start.
        NowhereToGo = "nowhere-to-go", [Risk];
        /// Only one node takes ordinary pods, because every other has a taint. Those pods are down
        /// while it is drained.
        OnlyWorker = "only-worker", [Warning];
        /// The upgrade leaves CoreDNS as it is, because its image tag is pinned or you manage it
        /// yourself. It is a minor version behind the CoreDNS that comes with the target.
        CorednsOutdated = "coredns-outdated", [Warning];
        /// Some of the cluster's DNS pods are Pending, or none is ready. kubeadm would report
        /// success all the same.
        DnsDown = "dns-down", [Risk];
        /// The cluster has only one node, so it is upgraded without a drain. Its pods may restart,
        /// and the API is down for a moment.
        SingleNode = "single-node", [Warning];
        /// The Service `kube-dns` is not at the address that kubeadm insists on, which is the tenth
        /// of the Service subnet, usually 10.96.0.10. kubeadm would fail when it comes to CoreDNS.
        DnsAddressDiffers = "dns-address-differs", [Blocker];
        /// `serviceSubnet` in `kubeadm-config` is not a valid subnet, or is too small to have a
        /// tenth address, such as 10.96.0.10, for DNS. kubeadm would fail when it comes to CoreDNS.
        ServiceSubnetInvalid = "service-subnet-invalid", [Blocker];
        /// You manage CoreDNS yourself, but kubeadm before 1.32 would replace it with its own. It
        /// leaves CoreDNS alone only if there is no ConfigMap named `coredns`.
        DnsWouldBeOverwritten = "dns-would-be-overwritten", [Blocker];
        /// kubeadm would change a kubelet's `clusterDNS` to an address at which nothing answers, so
        /// new pods would have no DNS.
        KubeletDnsBreaks = "kubelet-dns-breaks", [Risk];
        /// kubeadm would change a kubelet's `clusterDNS` to another address. DNS works there too,
        /// but new pods would bypass a node-local DNS cache, for example.
        KubeletDnsChanges = "kubelet-dns-changes", [Warning];
    }

    /// `rollback.yml` reports these.
    group "Of a rollback" {
        /// The upgrade took etcd to a newer minor version, and the rollback leaves it there,
        /// because an older etcd must not start on newer data.
        EtcdKept = "etcd-kept", [Warning];
        /// A control plane has no `etcd.yaml` that names etcd's version, so muster cannot tell
        /// which version wrote the data.
        EtcdVersionUnknown = "etcd-version-unknown", [FirmBlocker];
        /// The rollback cannot restore etcd's snapshot. It is missing, comes from a newer etcd or
        /// from other members, or is the snapshot of an external etcd.
        SnapshotUnusable = "snapshot-unusable", [FirmBlocker];
        /// A node has been upgraded, but has no backup from before the upgrade to go back to.
        BackupMissing = "backup-missing", [FirmBlocker];
        /// A node has been upgraded, and its copy of the old kubeadm, kubelet or kubectl has been
        /// deleted from `/opt/muster/kubernetes`.
        ProgramNotKept = "program-not-kept", [FirmBlocker];
        /// A node that has been upgraded is not part of the rollback, so its kubelet would be newer
        /// than the API servers.
        KubeletLeftAhead = "kubelet-left-ahead", [Risk];
        /// The rollback would take the cluster back by more than one minor version and keep etcd's
        /// present data. The old API server may not be able to read what the new one has written.
        DataTooNew = "data-too-new", [Risk];
    }

    /// `install.yml` reports these. It also checks each new machine's kernel, cgroups, runtime, clock
    /// and disk, as under [Nodes](#nodes), after the `before_run` hooks and before any other change.
    group "Of an installation" {
        /// A host in `kube_control_plane` does not answer, so `install.yml` cannot be sure that it
        /// holds no cluster. A cluster is created, or given another control plane, only when all of
        /// them answer.
        ControlPlaneUnreachable = "control-plane-unreachable", [FirmBlocker];
        /// A machine has not joined the cluster, but has files from one, usually because a `kubeadm
        /// init` or `kubeadm join` failed there.
        HalfInstalled = "half-installed", [FirmBlocker];
        /// A host already belongs to a cluster, but none of the inventory's control planes does, so
        /// `install.yml` would create a second cluster.
        NotEmpty = "not-empty", [FirmBlocker];
        /// There is no cluster yet, and this run has no control plane on which to create one.
        NoControlPlane = "no-control-plane", [FirmBlocker];
        /// A new machine would join under a name that another node already has. A node is named
        /// after its host name.
        NodeNameTaken = "node-name-taken", [FirmBlocker];
        /// An upgrade has stopped half-way, so not every API server runs the cluster's version. No
        /// node can join, and no maintenance begins, until that is settled.
        UpgradeUnfinished = "upgrade-unfinished", [FirmBlocker];
        /// The cluster was created without a `controlPlaneEndpoint`, and kubeadm cannot add a
        /// control plane to such a cluster.
        NoEndpoint = "no-endpoint", [FirmBlocker];
        /// A new control plane already has etcd's data in the folder that its own etcd member would
        /// use, usually `/var/lib/etcd`.
        EtcdDataPresent = "etcd-data-present", [FirmBlocker];
        /// A new machine cannot connect to the cluster's API endpoint, so `kubeadm join` would wait
        /// and then fail.
        EndpointUnreachable = "endpoint-unreachable", [Blocker];
        /// kube-proxy in this cluster reaches the API through a load balancer on each node, and
        /// muster found no static pod of one to copy to the new worker. Services would not work
        /// there.
        LocalBalancerMissing = "local-balancer-missing", [Risk];
        /// The other nodes have a pod network (CNI) configuration that no DaemonSet installs, so a
        /// new node would stay NotReady.
        NetworkNotAutomatic = "network-not-automatic", [Risk];
        /// The other control planes read a file that the new one lacks, such as an audit policy or
        /// an encryption configuration. Its API server would not start.
        ControlPlaneFilesMissing = "control-plane-files-missing", [Risk];
        /// `kube_version` is not the version that the cluster runs. `install.yml` joins new nodes
        /// at the cluster's version, and upgrades nothing.
        VersionDiffers = "version-differs", [Warning];
        /// The cluster already has a pod network (CNI) that muster did not install, so muster does
        /// not add its bridge network.
        ForeignNetwork = "foreign-network", [Warning];
        /// The maintainers of Calico, Cilium or Flannel do not test the chosen release with this
        /// version of Kubernetes.
        NetworkUnsupported = "network-unsupported", [Warning];
    }

    /// `reconfigure.yml`, `patch-nodes.yml`, `upgrade-runtime.yml` and `upgrade-etcd.yml` report these.
    /// Like an upgrade, they also stop if the cluster is unhealthy or a drain would be blocked.
    group "Of maintenance" {
        /// The inventory asks for a change to something that a live cluster is built on, such as
        /// the pod subnet, the Service subnet, the DNS domain or the cluster's name.
        SettingFixed = "setting-fixed", [Blocker];
        /// etcd has only one or two members, and a node that runs one may be rebooted. The API is
        /// down until that node is back, though pods on other nodes run on.
        QuorumLost = "quorum-lost", [Risk];
        /// containerd's configuration uses a setting that containerd 2 ignores without an error, so
        /// pods or image pulls could fail with nothing to say why.
        RuntimeSettingRemoved = "runtime-setting-removed", [Blocker];
        /// containerd's maintainers do not test an upgrade between these two versions. They test
        /// each minor version to the next, and 1.7 to 2.3.
        RuntimeStepUntested = "runtime-step-untested", [Warning];
        /// `upgrade-etcd.yml` would skip a minor version of etcd, go back to an older one, or
        /// replace a program that belongs to a system package.
        EtcdStepRefused = "etcd-step-refused", [FirmBlocker];
        /// An etcd that runs as a systemd service would go to 3.6 from a release before 3.5.32, or
        /// to 3.7 from one before 3.6.11. Members that were removed long ago can come back in such
        /// an upgrade.
        EtcdPatchNeeded = "etcd-patch-needed", [Risk];
    }

    /// `recover.yml` reports these.
    group "Of a recovery" {
        /// The recovery would give up an etcd member that still answers. Two clusters could then
        /// each accept writes.
        MemberAlive = "member-alive", [FirmBlocker];
        /// etcd has no quorum, although most of its members are still there with their data. A
        /// repair may bring it back, whereas a recovery would reset all but one of them.
        QuorumNotLost = "quorum-not-lost", [Risk];
        /// No control plane with etcd's data is left, so the cluster must be rebuilt from a backup,
        /// and `kube_recover_from` names none.
        BackupNeeded = "backup-needed", [FirmBlocker];
        /// The backup in `kube_recover_from` is damaged or incomplete, lacks the CA's key, or is of
        /// another version than `kube_version`.
        BackupUnusable = "backup-unusable", [FirmBlocker];
        /// A control plane still holds the cluster, so the recovery goes on from its data and does
        /// not use the backup in `kube_recover_from`.
        BackupNotUsed = "backup-not-used", [Warning];
        /// A host in the inventory belongs to another cluster: it trusts another CA, or has an etcd
        /// of its own with a quorum.
        OtherCluster = "other-cluster", [FirmBlocker];
        /// The cluster's etcd is external and has lost its quorum. muster does not repair an
        /// external etcd.
        EtcdExternal = "etcd-external", [FirmBlocker];
        /// The backup comes from a cluster with an external etcd. The rebuilt cluster would get a
        /// stacked etcd with the backup's data, and nothing newer.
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
