- import_tasks: inventory.yml

- name: Look at each machine
  kube_node_info:
    name: "{{ inventory_hostname }}"
    look_for: "{{ kube_required_programs | list }}"
  register: kube_self

- name: Look at the control planes that --limit leaves out
  kube_node_info:
    name: "{{ item }}"
  loop: "{{ groups.kube_control_plane | reject('in', ansible_play_hosts_all) | list }}"
  delegate_to: "{{ item }}"
  run_once: true
  ignore_unreachable: true
  register: kube_left_out

- name: Choose the control plane that speaks to the cluster
  set_fact:
    kube_hosts: "{{ in_run }}"
    kube_others: "{{ others }}"
    kube_admin: >-
      {{ (in_run + others) | selectattr('control_plane') | selectattr('membership', 'eq', 'joined')
      | map(attribute='name') | first | default(inventory_hostname) }}
  vars:
    in_run: "{{ ansible_play_hosts | map('extract', hostvars, ['kube_self', 'host']) | list }}"
    others: "{{ kube_left_out.results | default([]) | selectattr('host', 'defined') | map(attribute='host') | list }}"
  run_once: true
