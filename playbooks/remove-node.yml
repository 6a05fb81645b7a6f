# Take the hosts that kube_remove names out of the cluster, one at a time, and reset them. Delete
# them from the inventory afterwards, or install.yml joins them again.

- name: Look at the machines and decide
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_groups, muster_defaults, muster_remove_plan]

- name: Remove them, one at a time
  hosts: kube_leaving
  serial: 1
  become: true
  gather_facts: false
  strategy: linear
  vars:
    muster_afresh: true
    muster_phase: Remove the nodes
    muster_turn: {nodes: "{{ inventory_hostname }}", of: "{{ ansible_play_hosts_all }}"}
  any_errors_fatal: true
  roles:
    - muster_defaults
    - muster_remove
    - {role: muster_reset, when: kube_self.host is defined}
    - {role: muster_uninstall, when: kube_self.host is defined}
