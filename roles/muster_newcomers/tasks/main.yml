# After the site's before_run hooks, which may mend what this finds, and before any other change.
- name: Look at nodes that have joined, for the new ones to match
  kube_node_layout:
    name: "{{ item }}"
    joining: "{{ kube_plan.joining }}"
  loop: "{{ [kube_admin] + (in_run[:1] or workers[:3]) }}"
  vars:
    workers: "{{ groups.kube_node | default([]) | reject('in', groups.kube_control_plane + kube_plan.newcomers) | list }}"
    in_run: "{{ workers | select('in', kube_hosts | map(attribute='name') | list) | list }}"
  delegate_to: "{{ item }}"
  run_once: true
  ignore_unreachable: true
  no_log: true
  when: kube_plan.joining is defined
  register: kube_peers

- name: Judge each new machine
  kube_judge_newcomer:
    name: "{{ inventory_hostname }}"
    version: "{{ kube_plan.version }}"
    control_plane: "{{ kube_is_control_plane }}"
    configuration: "{{ kube_configuration }}"
    kubelet_config: "{{ kube_kubelet_config }}"
    kubelet_args: "{{ kube_kubelet_args }}"
    patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
    more_patches: "patches: {{ kubeadm_patches | to_json }}"
    containerd_version: "{{ containerd_version if 'containerd' in kube_lacking else omit }}"
    systemd_cgroups: "{{ containerd_systemd_cgroup if containerd_configure | bool else omit }}"
    joining: "{{ kube_plan.joining | default(omit) }}"
    peer: "{{ kube_peer | combine({'registry_files': []}) }}"
    bridge: "{{ kube_plan.bridge }}"
    ignore_preflight_errors: "{{ kubeadm_ignore_preflight_errors }}"
    waive: "{{ kube_waive }}"

- name: Give it what the cluster's installer gave its peers
  when: kube_plan.joining is defined
  block:
    - name: Add their names, registry settings and kubelet configuration
      kube_match_peer:
        state: prepared
        joining: "{{ kube_plan.joining }}"
        peer: "{{ kube_peer }}"
        address: "{{ kube_node_address }}"
        control_plane: "{{ kube_is_control_plane }}"

    - name: Have the kubelet read that configuration
      set_fact:
        kube_all_kubelet_args: "{{ {'config': kube_peer.own_kubelet_config[0]} | combine(kube_all_kubelet_args) }}"
      when: kube_peer.own_kubelet_config | default(none) is not none

    - name: Ask for the kernel settings without which that kubelet exits
      set_fact:
        kube_sysctl_required: "{{ kube_protected_kernel | combine(kube_sysctl_required) }}"
      when: kube_peer_kubelet.protectKernelDefaults | default(false) | bool
