# At the end of install.yml, a host that was seen empty has joined.
kube_is_member: "{{ kube_has_joined or (inventory_hostname in kube_plan.newcomers | default([]) and not ansible_check_mode) }}"
kube_mentions_settings: >-
  {{ [kube_named_parts, kube_feature_parts, kube_cluster_config, kube_kubelet_config, kube_proxy_config, kubeadm_patches,
  kube_sets_runtime] is any }}
kube_mentions_runtime:
  containerd: "{{ hostvars[inventory_hostname].containerd_version is defined }}"
  runc: "{{ hostvars[inventory_hostname].runc_version is defined }}"
  cni: "{{ hostvars[inventory_hostname].cni_version is defined }}"
