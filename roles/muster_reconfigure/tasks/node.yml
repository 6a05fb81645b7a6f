- name: Change containerd's settings, or put them back
  include_role: {name: muster_registries}
  when: kube_sets_runtime

- name: Change the kubelet, or put it back
  kube_kubelet_settings:
    wanted: "{{ kube_settings }}"
    stored: "{{ kube_cluster_due.stored }}"
    patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
    more_patches: "patches: {{ kubeadm_patches | to_json }}"
    waive: "{{ kube_waive }}"
    steady: "{{ kube_steady_seconds }}"
    wait: "{{ kube_wait_seconds }}"

- name: Wait for the node to be Ready
  kube_wait_node:
    node: "{{ kube_host.node_name }}"
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
