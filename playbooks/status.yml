# Show the cluster on one screen, and write the same as JSON to kube_status_file. It changes nothing.

- name: Look at the cluster
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  roles: [muster_groups, muster_defaults, muster_features, muster_status]
