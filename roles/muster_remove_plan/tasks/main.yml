- import_role: {name: muster_defaults, tasks_from: removal}

- name: Check the names
  assert:
    that: kube_leavers | length > 0 and kube_leavers | difference(ansible_play_hosts) | length == 0
    fail_msg: Name hosts of kube_control_plane or kube_node that are in this run, as in `-e kube_remove=w2,w3`.
    quiet: true
  run_once: true

- name: Look at the control planes and at those that leave
  kube_node_info:
    name: "{{ inventory_hostname }}"
  when: kube_is_control_plane or inventory_hostname in kube_leavers
  ignore_unreachable: true
  register: kube_self

- name: Check that each one that leaves can be reset, or is gone
  assert:
    that: kube_self.host is defined or kube_remove_unreachable | bool
    fail_msg: >-
      {{ inventory_hostname }} cannot be reached. If it is off for good, set kube_remove_unreachable; its
      pods then start elsewhere, so it must never come back as it is.
    quiet: true
  when: inventory_hostname in kube_leavers

- import_role: {name: muster_admin}
  vars:
    kube_admin_except: "{{ kube_leavers }}"

- name: Note each node's name in the cluster
  set_fact:
    kube_leaving_node: "{{ kube_self.host.node_name | default(kube_node_name | default(inventory_hostname, true)) }}"

- name: Check that the cluster can do without them
  kube_remove_nodes:
    nodes: "{{ kube_leavers | map('extract', hostvars, 'kube_leaving_node') | list }}"
  check_mode: true
  changed_when: false
  delegate_to: "{{ kube_admin }}"
  run_once: true

- name: Check that no etcd of the site's would suffer from their reset
  kubeadm_reset:
  check_mode: true
  changed_when: false
  when: inventory_hostname in kube_leavers and kube_self.host is defined
  register: kube_reset_plan

- name: Ask
  kube_confirm:
    question: Drain and reset {{ kube_leavers | join(', ') }}?
    unattended: true
  run_once: true
  when: not kube_assume_yes | bool

- name: Note who leaves
  group_by:
    key: kube_leaving
  changed_when: false
  when: inventory_hostname in kube_leavers
