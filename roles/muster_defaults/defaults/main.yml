# Every setting of the cluster playbooks but kube_version, which has no default, and
# kube_upgrade_batch. meta/argument_specs.yml describes them.

kube_download_url: https://dl.k8s.io/release
kube_image_repo:
kube_checksums: {}
kube_stage_dir: /opt/muster
kubeadm_ignore_preflight_errors: []
kube_wait_seconds: 300
kube_steady_seconds: 10
kube_verify_traffic: true

# Upgrades
kube_upgrade_path: []
kube_waive: []
kube_repair: []
kube_assume_yes: false
kube_programs_from: auto
kube_settle_seconds: 90
kube_state_file:
kube_backup_dir:
kube_rollback_to:
kube_rollback_etcd: false
kube_drain_seconds: 300
kube_drain_pod_selector:
kube_drain_grace_seconds:
kube_drain_pause_seconds: 0
kube_dns_managed_by: auto

# A new cluster
kube_control_plane_endpoint: "{{ '[' ~ kube_node_address ~ ']' if ':' in kube_node_address | string else kube_node_address }}:6443"
kube_pod_subnet: 10.244.0.0/16
kube_service_subnet: 10.96.0.0/12
kube_network_plugin: bridge
kube_cluster_config: {}
kube_kubelet_config: {}
kube_proxy_config: {}
kube_init_config: {}
kube_join_config: {}
kube_kubelet_args: {}

# A new node
kube_node_address: "{{ kube_host.address6 | default(none) if kube_service_families[0] == 6 else kube_host.address }}"
kube_node_second_address: "{{ kube_host.address if ':' in kube_node_address | string else kube_host.address6 | default(none) }}"
kube_bin_dir: /usr/local/bin
kube_disable_swap: true
kube_open_firewall: true
kube_firewall_ports: []
kube_kernel_modules: [overlay, br_netfilter]
kube_kernel_modules_package:
kube_sysctl_required:
  net.ipv4.ip_forward: 1
  net.bridge.bridge-nf-call-iptables: 1
kube_sysctl_optional:
  net.bridge.bridge-nf-call-ip6tables: 1
# Programs, each with its package: by package manager, where the name is not the program's own.
kube_required_programs:
  conntrack: {dnf: conntrack-tools, dnf5: conntrack-tools, yum: conntrack-tools, zypper: conntrack-tools}
  ethtool: {}
  ip: {apt: iproute2, zypper: iproute2, dnf: iproute, dnf5: iproute, yum: iproute}
  iptables: {}
  modprobe: {apt: kmod, zypper: kmod, dnf: kmod, dnf5: kmod, yum: kmod}
  socat: {}
  tar: {}

containerd_version: "{{ kube_default_versions.containerd }}"
containerd_static_binary: "{{ kube_glibc_is_too_old }}"
containerd_configure: true
containerd_systemd_cgroup: true
containerd_cri_settings: {}
runc_version: "{{ kube_default_versions.runc }}"
cni_version: 1.9.1

# Customising
kube_hooks: {}
kube_addons: []
kubeadm_patches: []
kubeadm_patches_dir: "{{ kube_patches_folder if kubeadm_patches else '' }}"
helm_version: "{{ kube_default_versions.helm }}"

# Download sites
containerd_download_url: https://github.com/containerd/containerd/releases/download
runc_download_url: https://github.com/opencontainers/runc/releases/download
cni_download_url: https://github.com/containernetworking/plugins/releases/download
helm_download_url: https://get.helm.sh
kubeadm_download_url:
kubelet_download_url:
kubectl_download_url:
image_arch: "{{ kube_architecture }}"

# Removing and resetting
kube_remove: []
kube_remove_unreachable: false
kube_node_name:
kube_reset: false
kube_reset_some: false

# Bundles
kube_architectures: [amd64]
kube_image_source:
kube_apt_sources: []
kube_package_files: []
kube_site_serves: []
