# Write an administrator's kubeconfig to kube_kubeconfig_file on the controller.

- name: Fetch a kubeconfig
  hosts: kube_control_plane
  become: true
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  roles: [muster_groups, muster_defaults, muster_features]
  tasks:
    - name: Look at each control plane
      kube_node_info:
        name: "{{ inventory_hostname }}"
      ignore_unreachable: true
      register: kube_self

    - import_role: {name: muster_admin}

    - import_role: {name: muster_kubeconfig}
