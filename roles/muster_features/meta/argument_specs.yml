# The role muster_feature_settings checks these before any change, and docs/settings.md is written from
# this file and from defaults/main.yml.
argument_specs:
  features:
    short_description: Optional features
    options:
      kube_virtual_address:
        muster_permanent: true
        description: >-
          A virtual IP address (VIP) at which [the API stays reachable](high-availability.md) when a control plane
          is down. It must be a free address in the control planes' own network.
      kube_local_balancer:
        type: bool
        muster_permanent: true
        description: >-
          Whether each node reaches the API through a load balancer that runs on the node itself. Use either this
          or `kube_virtual_address`.
      kube_balancer_port:
        type: int
        description: >-
          The port on which the load balancers of `kube_virtual_address` or `kube_local_balancer` listen.
      kube_dnf_sources:
        type: list
        elements: dict
        description: >-
          [The dnf repositories](air-gap.md#packages) from which a bundle takes the rpm packages of
          `kube_required_programs`.
        options:
          url: {required: true}
          keyring: {type: path}
          repo_gpgcheck: {type: bool}
          gpgcheck: {type: bool}
      kube_registries:
        type: dict
        description: >-
          [Mirrors, CA certificates and logins](registries.md) for containerd, by the name of the registry.
      kube_http_proxy:
        description: >-
          The URL of an HTTP proxy through which containerd pulls images. Set it to `""` to remove the proxy.
      kube_no_proxy:
        type: list
        elements: str
        description: The hosts, domains and subnets that containerd reaches without that proxy.
      kube_network_version:
        description: >-
          Pins [the pod network](pod-network.md) to this release of Calico, Cilium or Flannel. If you leave it
          unset, muster chooses one that supports your Kubernetes.
      kube_network_url:
        description: A mirror of the site from which the pod network's manifest or chart is downloaded.
      kube_network_values:
        type: dict
        description: More Helm values for Cilium's chart.
      kube_audit_log:
        type: bool
        description: Whether each API server writes [an audit log](hardening.md).
      kube_audit_policy:
        type: dict
        description: >-
          The audit policy: its `rules`, and any other fields of Kubernetes' `Policy`.
      kube_encrypt_secrets:
        type: bool
        description: Whether [Secrets are encrypted at rest](hardening.md#encrypting-secrets) in etcd.

  maintenance:
    short_description: Maintenance
    options:
      kube_kubeconfig_file:
        type: path
        description: >-
          The file on the controller to which [the administrator's kubeconfig](status.md#a-kubeconfig) is written.
          If you leave it unset, it is `~/.kube/muster-FOLDER.conf`, named after the folder in which you run
          muster.
      kube_kubeconfig_server:
        description: >-
          The API server's `HOST:PORT` in that kubeconfig. If you leave it unset, it is the first address that the
          controller can reach.
      kube_status_file:
        type: path
        description: A file on the controller to which [`status.yml`](status.md) also writes its report as JSON.
      kube_backup_keep:
        type: int
        description: >-
          How many of the [backups](backup.md) that `backup.yml` takes are kept, on the controller and on each
          node. With 0, all are kept.
      kube_backup_schedule:
        description: >-
          When each control plane takes a backup by itself, such as `daily`, in the syntax of systemd's
          `OnCalendar`. Set it to `""` to remove the timer.
      kube_recover_from:
        description: >-
          The name or the folder of the backup from which [`recover.yml`](recovery.md) rebuilds the cluster if no
          control plane is left.
      kube_recover_wipe:
        type: list
        elements: str
        description: The inventory names of broken hosts that `recover.yml` resets and joins again.
      kube_patch_reboot:
        choices: [if_needed, always, never]
        description: When [`patch-nodes.yml`](patching.md) reboots a node after it has updated its packages.
      kube_patch_hold:
        type: list
        elements: str
        description: Packages that `patch-nodes.yml` must not update, in addition to Kubernetes' own.
      kube_upgrade_runtime:
        type: bool
        description: >-
          Whether `upgrade.yml` also [upgrades containerd, runc and the CNI plugins](runtime.md), while it has each
          node drained anyway.
      kube_etcd_version:
        description: >-
          The release to which [`upgrade-etcd.yml`](etcd.md) upgrades an etcd that runs as a systemd service. If
          you leave it unset, that playbook only defragments etcd.
      kube_etcd_download_url:
        description: The site from which etcd's releases are downloaded, or a mirror of it.
