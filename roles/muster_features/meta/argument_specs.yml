# The role muster_feature_settings checks these before any change, and docs/settings.md is written from
# this file and from defaults/main.yml.
argument_specs:
  features:
    short_description: Optional features
    options:
      kube_virtual_address:
        description: "A free address on the control planes' link, at which [the API stays reachable](high-availability.md)."
      kube_local_balancer:
        type: bool
        description: Instead of that, each node reaches the API through a load balancer of its own.
      kube_balancer_port:
        type: int
        description: The port of either.
      kube_dnf_sources:
        type: list
        elements: dict
        description: "[The repositories](air-gap.md#packages) from which a bundle takes the rpms of `kube_required_programs`."
        options:
          url: {required: true}
          keyring: {type: path}
          repo_gpgcheck: {type: bool}
          gpgcheck: {type: bool}
      kube_registries:
        type: dict
        description: "[Mirrors, authorities and logins](registries.md) for containerd, by registry."
      kube_http_proxy:
        description: The URL of a proxy for containerd's pulls. Empty text takes it away.
      kube_no_proxy:
        type: list
        elements: str
        description: The hosts, domains and subnets that containerd reaches directly.
      kube_network_version:
        description: "Holds [the pod network](pod-network.md) at this release; unless set, muster chooses."
      kube_network_url:
        description: A mirror of the pod network's download site.
      kube_network_values:
        type: dict
        description: More values for Cilium's chart.
      kube_audit_log:
        type: bool
        description: "Have each API server write [an audit log](hardening.md)."
      kube_audit_policy:
        type: dict
        description: Its `rules`, and any other fields of the `Policy`.
      kube_encrypt_secrets:
        type: bool
        description: "[Encrypt Secrets](hardening.md#encrypting-secrets) in etcd."

  maintenance:
    short_description: Maintenance
    options:
      kube_kubeconfig_file:
        type: path
        description: "Where [the kubeconfig](status.md#a-kubeconfig) goes on the controller; unless set, `~/.kube/muster-FOLDER.conf`, after the site's folder."
      kube_kubeconfig_server:
        description: "`HOST:PORT` to put in it; unless set, the first that answers the controller."
      kube_status_file:
        type: path
        description: "Where [`status.yml`](status.md) writes JSON on the controller."
      kube_backup_keep:
        type: int
        description: "How many [backups](backup.md) of `backup.yml` to keep, on the controller and on each node; 0 keeps all."
      kube_backup_schedule:
        description: When each control plane takes a backup by itself, as systemd's `OnCalendar`. Empty text takes the timer away.
      kube_recover_from:
        description: "The name or the folder of the backup that [`recover.yml`](recovery.md) uses if no control plane is left."
      kube_recover_wipe:
        type: list
        elements: str
        description: Broken hosts that `recover.yml` resets and joins again.
      kube_patch_reboot:
        choices: [if_needed, always, never]
        description: "Whether [`patch-nodes.yml`](patching.md) reboots a node."
      kube_patch_hold:
        type: list
        elements: str
        description: More packages that it leaves as they are.
      kube_upgrade_runtime:
        type: bool
        description: "`upgrade.yml` also [upgrades containerd, runc and the CNI plugins](runtime.md), within its own drains."
      kube_etcd_version:
        description: "What [`upgrade-etcd.yml`](etcd.md) takes an etcd service to; unless set, it only defragments."
      kube_etcd_download_url:
        description: Base of etcd's releases.
