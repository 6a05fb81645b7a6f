# Every setting of the cluster playbooks. The role muster_settings checks them before any change,
# and docs/settings.md is written from this file and from defaults/main.yml.
argument_specs:
  cluster:
    short_description: Every playbook
    options:
      kube_version:
        required: true
        description: The target, with or without `v`.
      kube_download_url:
        description: Base of `vX.Y.Z/bin/linux/ARCH/NAME` and its `.sha256`; `file://` works too.
      kube_checksums:
        type: dict
        description: SHA-256 digests by URL, trusted instead of the published ones.
      kube_image_repo:
        description: >-
          Where images come from; unless set, the cluster's own setting. An upgrade writes it into
          `kubeadm-config`.
      kube_stage_dir:
        type: path
        description: The versioned folders on each node. Nothing prunes them.
      kubeadm_ignore_preflight_errors:
        type: list
        elements: str
        description: kubeadm's checks to ignore, by name.
      kube_wait_seconds:
        type: int
        description: >-
          The limit of each wait. For a control plane it is never less than kubeadm's own 300, and
          from 1.31 it lengthens kubeadm's too.
      kube_verify_traffic:
        type: bool
        description: "[Send packets between pods and ask DNS](nodes.md#verification) when verifying the cluster."

  install:
    short_description: New clusters and nodes
    options:
      kube_control_plane_endpoint:
        description: "`HOST:PORT` of your load balancer, with an IPv6 address in brackets; unless set, the first control plane."
      kube_pod_subnet:
        description: The pods' addresses.
      kube_service_subnet:
        description: The Services' addresses.
      kube_network_plugin:
        description: >-
          `bridge`; [`calico`, `cilium` or `flannel`](pod-network.md); or `none` when an add-on brings the
          pod network. A network that muster did not install is left alone, whatever this says.
      kube_cluster_config:
        type: dict
        description: More fields of the `ClusterConfiguration`. [`reconfigure.yml`](reconfiguring.md) applies this and the next two to a live cluster.
      kube_kubelet_config:
        type: dict
        description: Fields of the `KubeletConfiguration`.
      kube_proxy_config:
        type: dict
        description: Fields of the `KubeProxyConfiguration`.
      kube_init_config:
        type: dict
        description: More fields of the `InitConfiguration`, such as `skipPhases`.
      kube_join_config:
        type: dict
        description: More fields of a node's `JoinConfiguration`.
      kube_kubelet_args:
        type: dict
        description: A new node's kubelet flags, without their dashes, such as `node-labels`.
      kube_node_address:
        description: >-
          The address that a node advertises; unless set, that of its default route, in the family of
          the first Service subnet.
      kube_node_second_address:
        description: In a dual-stack cluster, its address of the other family; unless set, that of that default route.
      kube_bin_dir:
        type: path
        description: For programs that a node does not have yet.
      kube_disable_swap:
        type: bool
        description: Turn swap off, now and at boot.
      kube_open_firewall:
        type: bool
        description: "[Open Kubernetes' ports](nodes.md#firewalls) where firewalld or ufw runs."
      kube_firewall_ports:
        type: list
        elements: str
        description: More ports to open, such as `8472/udp` for a pod network of your own.
      kube_kernel_modules:
        type: list
        elements: str
        description: Loaded now and at boot.
      kube_kernel_modules_package:
        description: Installed if one of those is missing; unless set, the running kernel's extra modules.
      kube_sysctl_required:
        type: dict
        description: Kernel parameters that must be set.
      kube_sysctl_optional:
        type: dict
        description: Kernel parameters that may fail, with a warning.
      kube_required_programs:
        type: dict
        description: Programs that a node needs, each with its package where that has another name.
      containerd_version:
        description: Installed where there is no runtime, and by [`upgrade-runtime.yml`](runtime.md); unless set, [the default](nodes.md#versions).
      containerd_static_binary:
        type: bool
        description: Take its static archive; unless set, for containerd 2 on a node without glibc 2.34.
      containerd_configure:
        type: bool
        description: Write containerd's `config.toml` on a new node, keeping a backup.
      containerd_systemd_cgroup:
        type: bool
        description: Must agree with the kubelet's `cgroupDriver`.
      containerd_cri_settings:
        type: dict
        description: "[More keys and tables](nodes.md#containerd) for containerd's CRI plugin."
      runc_version:
        description: Installed where missing, and by `upgrade-runtime.yml`; unless set, [the default](nodes.md#versions).
      cni_version:
        description: Of the CNI plugins, likewise.

  upgrade:
    short_description: Upgrades
    options:
      kube_upgrade_batch:
        type: raw
        description: "Workers at a time: a number, a percentage or a list, as for `serial`; 1 unless set."
      kube_upgrade_path:
        type: list
        elements: str
        description: A release of each minor version on the way to `kube_version`.
      kube_waive:
        type: list
        elements: str
        description: >-
          [Findings](findings.md) that you accept, by name.
          `disruption-budget:NAMESPACE/NAME` accepts one budget, and `daemon-set:NAMESPACE/NAME`
          does not wait for that DaemonSet.
      kube_repair:
        type: list
        elements: str
        choices: [all, certificate-expired, dns-address-taken, etcd-certificate-address, etcd-loopback, etcd-tls-mismatch]
        description: The disruptive [repairs](findings.md#repairs) that you allow.
      kube_assume_yes:
        type: bool
        description: Do not ask on a terminal before a change. `recover.yml` needs it where there is none.
      kube_programs_from:
        choices: [auto, files]
        description: With `auto`, a program that a deb or rpm package owns is upgraded as a package.
      kube_settle_seconds:
        type: int
        description: How long preflight gives a control plane that is not healthy to recover by itself.
      kube_state_file:
        type: path
        description: Where preflight writes the cluster's state on the controller, for `muster bundle create`.
      kube_backup_dir:
        type: path
        description: For the controller's copies of backups; unless set, `$XDG_STATE_HOME/muster/backups`.
      kube_rollback_to:
        description: The backup that a [rollback](rollback.md) goes to; unless set, the latest.
      kube_rollback_etcd:
        type: bool
        description: Have a rollback restore etcd's data too, and lose all that was written since.
      kube_drain_seconds:
        type: int
        description: The limit of a drain.
      kube_drain_pod_selector:
        description: "A label selector: a drain evicts only the pods that match it."
      kube_drain_grace_seconds:
        type: int
        description: Each evicted pod's time to stop; unless set, the pod's own.
      kube_drain_pause_seconds:
        type: int
        description: A pause after each turn of workers or each control plane's kubelet.
      kube_steady_seconds:
        type: int
        description: How long a control plane must stay healthy.
      kube_dns_managed_by:
        choices: [auto, kubeadm, site]
        description: Who looks after CoreDNS.

  site:
    short_description: Customising
    options:
      kube_hooks:
        type: dict
        description: Your own tasks and roles, by [the point at which they run](customising.md#hooks).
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
        description: "[Manifests and Helm charts](customising.md#add-ons), installed and upgraded with the cluster."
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
        description: Of the helm that installs charts; unless set, [the default](nodes.md#versions).
      kubeadm_patches:
        type: list
        elements: dict
        description: "[Patches](customising.md#kubeadm-and-the-kubelet) for what kubeadm writes, at init, join and upgrade."
        options:
          target:
            required: true
            choices: [kube-apiserver, kube-controller-manager, kube-scheduler, etcd, kubeletconfiguration, corednsdeployment]
          type: {choices: [strategic, merge, json]}
          patch: {type: raw, required: true}
      kubeadm_patches_dir:
        type: path
        description: >-
          A folder of patches on each node, where `kubeadm_patches` are written too. One that is
          missing is a warning.

  # No playbook checks these, since that would render those that it does not use.
  downloads:
    short_description: Download sites
    options:
      containerd_download_url:
        description: Base of containerd's releases, or [the archive's own URL](nodes.md#download-sites).
      runc_download_url:
        description: Likewise, for runc.
      cni_download_url:
        description: Likewise, for the CNI plugins.
      helm_download_url:
        description: Likewise, for helm.
      kubeadm_download_url:
        description: The program's own URL, as in kubespray. It is not read if you set `kube_download_url`.
      kubelet_download_url:
        description: Likewise, for the kubelet.
      kubectl_download_url:
        description: Likewise, for kubectl.
      image_arch:
        description: kubespray's name for the node's architecture, for use in those.

  removal:
    short_description: Removing and resetting
    options:
      kube_remove:
        type: list
        elements: str
        description: The hosts that `remove-node.yml` takes out.
      kube_remove_unreachable:
        type: bool
        description: Take out those that cannot be reached too, without a drain or a reset.
      kube_node_name:
        description: The name in the cluster of such a host, if it is not that in the inventory.
      kube_reset:
        type: bool
        description: "`reset.yml` does not ask."
      kube_reset_some:
        type: bool
        description: Under `--limit`, it wipes working nodes too.

  bundles:
    short_description: Bundles
    options:
      kube_architectures:
        type: list
        choices: *architectures
        description: The nodes' architectures; it may differ by host or group.
      kube_image_source:
        description: >-
          Where `bundle create` takes the control plane's images from, when the cluster's own
          repository is behind the gap.
      kube_apt_sources:
        type: list
        elements: dict
        description: "[The repositories](air-gap.md#packages) that have the debs of `kube_required_programs`."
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
        description: Instead of those, rpm or deb files, each with its `url` and `checksum`.
        options: {url: {required: true}, checksum: {}}
      kube_site_serves:
        type: list
        choices: [images, packages]
        description: What the nodes take from the site's own registry or repositories, even under `--bundle`.
      bundle_artifacts:
        type: raw
        description: "[More artifacts](air-gap.md#declaring-artifacts) for the bundle."
      bundle_site_urls:
        type: list
        elements: str
        description: The starts of URLs that the site serves itself, which a task may reach under `--bundle`.
