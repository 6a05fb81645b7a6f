# What nodes in namespaces need.
kube_version: 1.33.4

# The lab has no images for Calico, node-local DNS or the autoscaler, and no real crictl.
kube_network_plugin: cni
kube_pods_subnet: 10.244.0.0/16
enable_nodelocaldns: false
enable_dns_autoscaler: false
loadbalancer_apiserver_localhost: false
resolvconf_mode: none

# The kernel and the disk are the machine's. Without the next two, kube-proxy would resize its
# conntrack table and kubespray would turn off its swap.
kube_proxy_conntrack_max_per_core: 0
kubelet_fail_swap_on: false
kubelet_swap_behavior: NoSwap
kube_proxy_mode: iptables
kubelet_image_gc_high_threshold: 100
eviction_hard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}

# No cgroup controllers, no CAP_SYS_RESOURCE, and an etcd older than kubeadm 1.34 likes. CreateJob
# is not the lab's doing: docs/from-ansible.md has the race that a fast runner loses.
kubeadm_ignore_preflight_errors: [SystemVerification, ExternalEtcdVersion, CreateJob]
containerd_use_systemd_cgroup: false
containerd_disable_apparmor: true
containerd_base_runtime_spec_rlimit_nofile: 16384
kube_proxy_oom_score_adj: 0
kubelet_enforce_node_allocatable: none
kubelet_config_extra_args: {cgroupsPerQOS: false, oomScoreAdj: 0}
kubelet_config_extra_args_cgroupfs: {}
kubelet_runtime_cgroups_cgroupfs: ""
kubelet_kubelet_cgroups_cgroupfs: ""

# The template for containerd 1.x has no place for more CRI settings, so two ride on this one.
containerd_max_container_log_line_size: |-
  16384
      disable_cgroup = true
      restrict_oom_score_adj = true

# That template also reads `engine` and `root`, which the default lacks.
containerd_runc_runtime:
  name: runc
  type: io.containerd.runc.v2
  engine: ""
  root: ""
  base_runtime_spec: cri-base.json
  options: {SystemdCgroup: "false", BinaryName: "{{ bin_dir }}/runc"}

# The same, for a node that muster's own install.yml adds.
containerd_systemd_cgroup: false
containerd_cri_settings: {disable_cgroup: true, disable_apparmor: true, restrict_oom_score_adj: true}
