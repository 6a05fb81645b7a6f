# At the end of install.yml, a host that was seen empty has joined.
kube_is_member: "{{ kube_has_joined or (inventory_hostname in kube_plan.newcomers | default([]) and not ansible_check_mode) }}"
kube_mentions_settings: >-
  {{ [kube_named_parts, kube_feature_parts, kube_cluster_config, kube_kubelet_config, kube_proxy_config, kubeadm_patches,
  kube_sets_runtime] is any }}
