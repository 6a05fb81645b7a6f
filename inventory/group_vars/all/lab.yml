# What only the lab needs. Delete this file from your copy: the defaults suit real machines.

# The lab has no route out. Its runtime is Debian's, repacked.
kube_download_url: http://files.lab.test/release
kube_image_repo: registry.lab.test
containerd_download_url: http://files.lab.test/containerd
containerd_version: 1.7.24
runc_download_url: http://files.lab.test/runc
runc_version: 1.1.15
cni_download_url: http://files.lab.test/cni-plugins
cni_version: 1.1.1

# The nodes' cgroups have no controllers, and their root may not lower OOM scores.
kubeadm_ignore_preflight_errors: [SystemVerification]
containerd_systemd_cgroup: false
containerd_cri_settings:
  disable_cgroup: true
  disable_apparmor: true
  restrict_oom_score_adj: true
kube_kubelet_config:
  cgroupDriver: cgroupfs
  cgroupsPerQOS: false
  enforceNodeAllocatable: [none]
  oomScoreAdj: 0
  # The disk is the whole machine's, however full that is.
  imageGCHighThresholdPercent: 100
  evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
kube_proxy_config:
  oomScoreAdj: 0
  # kube-proxy is privileged, and would resize the whole machine's conntrack table.
  conntrack: {maxPerCore: 0}
