# Every setting of the cluster playbooks. The role muster_settings checks them before any change,
# and docs/settings.md is written from this file and from defaults/main.yml.
#
# muster warns of a variable whose name is nearly one of these. Three keys of its own guide that:
# muster_permanent       A misspelling stops install.yml, since the cluster would be wrong for good.
# muster_permanent_keys  So does a misspelling of one of these keys within the setting.
# muster_lookalikes      These names are kubespray's, and no misspellings.
argument_specs:
  cluster:
    short_description: Every playbook
    options:
      kube_version:
        required: true
        muster_permanent: true
        description: The Kubernetes release to install or to upgrade to, such as `1.34.3` or `v1.34.3`.
      kube_download_url:
        description: >-
          The site from which kubeadm, kubelet and kubectl are downloaded. A mirror must have each program at
          `vX.Y.Z/bin/linux/ARCH/NAME`, with `NAME.sha256` beside it. A `file://` URL works too.
      kube_checksums:
        type: dict
        description: >-
          SHA-256 digests of downloads, by URL. muster trusts these instead of the published checksum files.
      kube_image_repo:
        description: >-
          The registry from which the control plane's images are pulled, such as `registry.example/kubernetes`. If
          you leave it unset, a live cluster keeps its own. An upgrade writes it into `kubeadm-config`.
      kube_stage_dir:
        type: path
        description: >-
          The folder on each node that holds the programs of every version, including the old ones that a rollback
          needs. Nothing is ever deleted from it.
      kubeadm_ignore_preflight_errors:
        type: list
        elements: str
        description: The names of kubeadm's own preflight checks to ignore, such as `NumCPU`.
      kube_wait_seconds:
        type: int
        description: >-
          The timeout of each wait, such as that for a node to become Ready. A control plane always gets at least
          kubeadm's own 300 seconds. From Kubernetes 1.31, a higher value lengthens kubeadm's timeouts too.
      kube_verify_traffic:
        type: bool
        description: >-
          Whether the final check of the cluster [sends packets between pods and queries
          DNS](nodes.md#verification).
      kube_own_names:
        type: list
        elements: str
        description: >-
          Your own variables and groups whose names are so close to muster's that it would [take them for
          misspellings](checking.md#misspelt-settings-and-groups).

  install:
    short_description: New clusters and nodes
    options:
      kube_control_plane_endpoint:
        muster_permanent: true
        description: >-
          The address at which nodes reach the API, such as `lb.example:6443` for your own load balancer. Put an
          IPv6 address in brackets. If you leave it unset, it is the address of the first control plane.
      kube_pod_subnet:
        muster_permanent: true
        muster_lookalikes: [kube_pods_subnet]
        description: >-
          The CIDR range from which pods get their addresses. It cannot be changed once the cluster exists.
      kube_service_subnet:
        muster_permanent: true
        description: >-
          The CIDR range from which Services get their cluster IPs. It cannot be changed once the cluster exists.
      kube_network_plugin:
        choices: [bridge, calico, cilium, flannel, none, canal, cloud, cni, custom_cni, kube-ovn, kube-router, macvlan, weave]
        muster_permanent: true
        description: >-
          The pod network (CNI) of a new cluster: `bridge`, or [`calico`, `cilium` or `flannel`](pod-network.md),
          or `none` if one of your add-ons brings it. The other names are kubespray's, and are accepted only for a
          live cluster. muster never touches a network that it did not install, whatever this says.
      kube_cluster_config:
        type: dict
        muster_permanent: true
        muster_permanent_keys:
          certificatesDir:
          clusterName:
          controlPlaneEndpoint:
          etcd: {external: , local: {dataDir: }}
          networking: {dnsDomain: , podSubnet: , serviceSubnet: }
        description: >-
          More fields for kubeadm's `ClusterConfiguration`, such as `apiServer.certSANs`, `networking.dnsDomain` or
          `clusterName`. [`reconfigure.yml`](reconfiguring.md) applies changes to a live cluster.
      kube_kubelet_config:
        type: dict
        description: >-
          Fields of the `KubeletConfiguration`, such as `maxPods`. `reconfigure.yml` applies changes to a live
          cluster.
      kube_proxy_config:
        type: dict
        description: >-
          Fields of the `KubeProxyConfiguration`, such as `mode`. `reconfigure.yml` applies changes to a live
          cluster.
      kube_init_config:
        type: dict
        muster_permanent: true
        description: More fields for kubeadm's `InitConfiguration`, such as `skipPhases`.
      kube_join_config:
        type: dict
        description: More fields for the `JoinConfiguration` with which kubeadm joins a node.
      kube_kubelet_args:
        type: dict
        description: >-
          Command-line flags for the kubelet of a new node, without their dashes, such as `{node-labels: rack=a}`.
      kube_node_address:
        muster_permanent: true
        muster_lookalikes: [kube_node_addresses]
        description: >-
          The IP address that a node advertises to the cluster. If you leave it unset, it is the address of the
          node's default route, in the IP family of the first Service subnet.
      kube_node_second_address:
        muster_permanent: true
        description: >-
          In a dual-stack cluster, the node's address in the other IP family. If you leave it unset, it is the
          address of that family's default route.
      kube_bin_dir:
        type: path
        description: The folder in which programs are installed on a node that does not have them yet.
      kube_disable_swap:
        type: bool
        description: Whether to turn swap off on a new node, now and after every reboot.
      kube_open_firewall:
        type: bool
        description: Whether to [open Kubernetes' ports](nodes.md#firewalls) on a node that runs firewalld or ufw.
      kube_firewall_ports:
        type: list
        elements: str
        description: More ports to open in that firewall, such as `8472/udp` for a pod network of your own.
      kube_kernel_modules:
        type: list
        elements: str
        description: The kernel modules to load on a new node, now and after every reboot.
      kube_kernel_modules_package:
        description: >-
          The package to install if one of `kube_kernel_modules` is missing. If you leave it unset, it is the
          package of extra modules for the running kernel.
      kube_sysctl_required:
        type: dict
        description: Kernel parameters (sysctl) to set on a new node. The run fails if one cannot be set.
      kube_sysctl_optional:
        type: dict
        description: More kernel parameters to set. One that cannot be set causes only a warning.
      kube_required_programs:
        type: dict
        description: >-
          The programs that every node needs, and that muster installs where they are missing. If a program's
          package has another name, give that for each package manager, as in `ip: {apt: iproute2, dnf: iproute}`.
      containerd_version:
        description: >-
          The release of containerd that is installed on a node without a container runtime, and that
          [`upgrade-runtime.yml`](runtime.md) upgrades to. If you leave it unset, muster uses [its
          default](nodes.md#versions).
      containerd_static_binary:
        type: bool
        description: >-
          Whether to use containerd's statically linked build. If you leave it unset, that build is used for
          containerd 2 on nodes whose glibc is older than 2.34.
      containerd_configure:
        type: bool
        description: Whether to write containerd's `config.toml` on a new node. The old file is kept as a backup.
      containerd_systemd_cgroup:
        type: bool
        description: >-
          Whether containerd uses the systemd cgroup driver. This must agree with the kubelet's `cgroupDriver`.
      containerd_cri_settings:
        type: dict
        description: >-
          [More keys and tables](nodes.md#containerd) for containerd's CRI plugin, such as
          `max_concurrent_downloads`.
      runc_version:
        description: >-
          The release of runc that is installed where it is missing, and that `upgrade-runtime.yml` upgrades to. If
          you leave it unset, muster uses [its default](nodes.md#versions).
      cni_version:
        description: >-
          The release of the CNI plugins that is installed where they are missing, and that `upgrade-runtime.yml`
          upgrades to.

  upgrade:
    short_description: Upgrades
    options:
      kube_upgrade_batch:
        type: raw
        description: >-
          How many workers are drained and upgraded at the same time, such as `3`, `"20%"` or `[1, 5]`. It is
          written as Ansible's `serial` is. If you leave it unset, they go one at a time.
      kube_upgrade_path:
        type: list
        elements: str
        description: >-
          One release of each minor version between the cluster's and `kube_version`. To go from 1.32 to 1.34.3,
          for example, set `[1.33.4]`.
      kube_waive:
        type: list
        elements: str
        description: >-
          The names of the [findings](findings.md) that you accept, so that they do not stop a run, such as
          `empty-dir-data`. `disruption-budget:NAMESPACE/NAME` accepts one PodDisruptionBudget. With
          `daemon-set:NAMESPACE/NAME`, muster does not wait for that DaemonSet's pods.
      kube_repair:
        type: list
        elements: str
        choices: [all, certificate-expired, dns-address-taken, etcd-certificate-address, etcd-loopback, etcd-tls-mismatch]
        description: >-
          The [repairs](findings.md#repairs) that muster may make, although they restart or move something.
      kube_assume_yes:
        type: bool
        description: >-
          Answers yes to the question that `install.yml`, `upgrade.yml` and the other playbooks ask on a terminal
          before they change a cluster. Without a terminal they do not ask, except that `recover.yml` then needs
          this setting. `reset.yml` has its own, `kube_reset`.
      kube_programs_from:
        choices: [auto, files]
        description: >-
          How kubeadm, kubelet and kubectl are upgraded. With `auto`, a program that belongs to a deb or rpm
          package is upgraded as that package. With `files`, the program's file is always replaced directly.
      kube_settle_seconds:
        type: int
        description: >-
          How long the preflight checks wait for an unhealthy control plane to recover by itself before they report
          it.
      kube_state_file:
        type: path
        description: >-
          A file on the controller to which `preflight.yml` writes the cluster's state, for `muster bundle create
          --state`.
      kube_backup_dir:
        type: path
        description: >-
          The folder on the controller that gets a copy of every backup. If you leave it unset, it is
          `$XDG_STATE_HOME/muster/backups`, usually `~/.local/state/muster/backups`.
      kube_rollback_to:
        description: >-
          The name of the backup to which [`rollback.yml`](rollback.md) goes back. If you leave it unset, it is the
          latest.
      kube_rollback_etcd:
        type: bool
        description: >-
          Whether a rollback also restores etcd's snapshot. That loses everything that was written to the cluster
          since the backup.
      kube_drain_seconds:
        type: int
        description: The timeout of one node's drain.
      kube_drain_pod_selector:
        description: >-
          A label selector, such as `app!=longhorn-manager`. A drain then evicts only the pods that match it.
      kube_drain_grace_seconds:
        type: int
        description: >-
          The grace period that each evicted pod gets to stop. If you leave it unset, each pod's own
          `terminationGracePeriodSeconds` applies.
      kube_drain_pause_seconds:
        type: int
        description: >-
          How long to pause after each batch of workers, and after each control plane's kubelet, before the next
          drain.
      kube_steady_seconds:
        type: int
        description: How long an upgraded or restarted control plane must stay healthy before muster goes on.
      kube_dns_managed_by:
        choices: [auto, kubeadm, site]
        description: >-
          Who upgrades CoreDNS. With `site`, you do, and kubeadm leaves it alone. With `auto`, muster tells from
          the CoreDNS Deployment whether it is kubeadm's or yours.

  site:
    short_description: Customising
    options:
      kube_hooks:
        type: dict
        description: >-
          Your own task files and roles, listed by [the point at which they run](customising.md#hooks), as in
          `{before_drain: [{tasks: hooks/silence.yml}]}`.
        options:
          before_run: &hooks
            type: list
            elements: dict
            options: {tasks: {type: path}, role: {}}
          after_run: *hooks
          before_drain: *hooks
          after_drain: *hooks
          before_node_upgrade: *hooks
          after_node_upgrade: *hooks
      kube_addons:
        type: list
        elements: dict
        description: >-
          [Manifests and Helm charts](customising.md#add-ons) that muster installs and upgrades with the cluster.
        options:
          name: {required: true}
          manifest: {}
          chart: {}
          repo: {}
          version: {}
          checksum: {}
          namespace: {}
          values: {type: dict}
          images: {type: list, elements: str}
          architectures: {type: list, choices: &architectures [amd64, arm64, arm, ppc64le, s390x, riscv64]}
          pod_network: {type: bool}
      helm_version:
        description: >-
          The release of Helm with which charts are installed. If you leave it unset, muster uses [its
          default](nodes.md#versions).
      kubeadm_patches:
        type: list
        elements: dict
        description: >-
          [Patches](customising.md#kubeadm-and-the-kubelet) for the static pods and the kubelet configuration that
          kubeadm writes. They apply when a cluster is created, when a node joins, and in every upgrade.
        options:
          target:
            required: true
            choices: [kube-apiserver, kube-controller-manager, kube-scheduler, etcd, kubeletconfiguration, corednsdeployment]
          type: {choices: [strategic, merge, json]}
          patch: {type: raw, required: true}
      kubeadm_patches_dir:
        type: path
        description: >-
          A folder of kubeadm patches that you keep on each node. `kubeadm_patches` are written there too. If a
          node lacks the folder, that is only a warning.

  # No playbook checks these, since that would render those that it does not use.
  downloads:
    short_description: Download sites
    options:
      containerd_download_url:
        description: >-
          A mirror of containerd's releases, or [the URL of the archive itself](nodes.md#download-sites).
      runc_download_url:
        description: A mirror of runc's releases, or the URL of the program itself.
      cni_download_url:
        description: A mirror of the CNI plugins' releases, or the URL of the archive itself.
      helm_download_url:
        description: A mirror of Helm's releases, or the URL of the archive itself.
      kubeadm_download_url:
        description: >-
          The URL of the kubeadm program itself, as in kubespray. It is not used if you set `kube_download_url`.
      kubelet_download_url:
        description: The URL of the kubelet program itself. It is not used if you set `kube_download_url`.
      kubectl_download_url:
        description: The URL of the kubectl program itself. It is not used if you set `kube_download_url`.
      image_arch:
        description: >-
          The node's architecture, such as `amd64`, under kubespray's name for it. You can use it in these URLs,
          and need not set it.

  removal:
    short_description: Removing and resetting
    options:
      kube_remove:
        type: list
        elements: str
        description: The inventory names of the hosts that `remove-node.yml` takes out of the cluster.
      kube_remove_unreachable:
        type: bool
        description: >-
          Whether `remove-node.yml` also takes out hosts that it cannot reach. They are neither drained nor reset.
      kube_node_name:
        description: >-
          The name that an unreachable host has in `kubectl get nodes`, if that is not its name in the inventory.
          Only `remove-node.yml` needs it.
      kube_reset:
        type: bool
        description: Answers yes to the question that `reset.yml` asks before it destroys the cluster.
      kube_reset_some:
        type: bool
        description: >-
          Lets `reset.yml --limit HOST` wipe a working node while the rest of its cluster lives on. Without this,
          muster refuses, because the node would be neither drained nor taken out of etcd. `remove-node.yml` does
          both.

  bundles:
    short_description: Bundles
    options:
      kube_architectures:
        type: list
        choices: *architectures
        description: >-
          The CPU architectures for which a bundle holds programs and images. You can set it for each host or
          group.
      kube_image_source:
        description: >-
          The registry from which `muster bundle create` takes the control plane's images, if the cluster's own
          registry is behind the air gap.
      kube_apt_sources:
        type: list
        elements: dict
        description: >-
          [The apt repositories](air-gap.md#packages) from which a bundle takes the deb packages of
          `kube_required_programs`.
        options:
          url: {required: true}
          suite: {required: true}
          components: {type: list}
          keyring: {type: path}
          trusted: {type: bool}
          check_valid_until: {type: bool}
      kube_package_files:
        type: list
        elements: dict
        description: Single rpm or deb files for a bundle to hold instead, each with its `url` and `checksum`.
        options: {url: {required: true}, checksum: {}}
      kube_site_serves:
        type: list
        choices: [images, packages]
        description: >-
          What the nodes take from your own registry or package repositories even in a run with `--bundle`.
      bundle_artifacts:
        type: raw
        description: >-
          [More files, images, charts and packages](air-gap.md#declaring-artifacts) to put in a bundle.
      bundle_site_urls:
        type: list
        elements: str
        description: >-
          URL prefixes of servers inside the air gap, such as `https://files.internal/`. In a run with `--bundle`,
          tasks may still download from these.
