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
        description: The limit of each wait. kubeadm keeps its own limits.

  install:
    short_description: New clusters and nodes
    options:
      kube_control_plane_endpoint:
        description: "`HOST:PORT` of your load balancer; unless set, the first control plane."
      kube_pod_subnet:
        description: The pods' addresses.
      kube_service_subnet:
        description: The Services' addresses.
      kube_network_plugin:
        choices: [bridge, none]
        description: "`none` when an add-on brings the pod network."
      kube_cluster_config:
        type: dict
        description: More fields of the `ClusterConfiguration`.
      kube_kubelet_config:
        type: dict
        description: Fields of the `KubeletConfiguration`.
      kube_proxy_config:
        type: dict
        description: Fields of the `KubeProxyConfiguration`.
      kube_node_address:
        description: The address that a node advertises; unless set, that of its default route.
      kube_bin_dir:
        type: path
        description: For programs that a node does not have yet.
      kube_disable_swap:
        type: bool
        description: Turn swap off, now and at boot.
      kube_kernel_modules:
        type: list
        elements: str
        description: Loaded now and at boot.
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
        description: Installed where there is no runtime.
      containerd_download_url:
        description: Base of containerd's releases.
      containerd_configure:
        type: bool
        description: Write containerd's `config.toml` on a new node, keeping a backup.
      containerd_systemd_cgroup:
        type: bool
        description: Must agree with the kubelet's `cgroupDriver`.
      containerd_cri_settings:
        type: dict
        description: More keys for containerd's CRI plugin.
      runc_version:
        description: Installed where missing.
      runc_download_url:
        description: Base of runc's releases.
      cni_version:
        description: Of the CNI plugins, installed where missing.
      cni_download_url:
        description: Base of their releases.

  upgrade:
    short_description: Upgrades
    options:
      kube_upgrade_batch:
        type: raw
        description: "Workers at a time: a number, a percentage or a list, as for `serial`; 1 unless set."
      kube_waive:
        type: list
        elements: str
        description: Findings that you accept, by name.
      kube_drain_seconds:
        type: int
        description: The limit of a drain.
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
      kubeadm_patches_dir:
        type: path
        description: A folder on each node, for kubeadm's `--patches`.
