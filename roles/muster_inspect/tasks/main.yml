- import_tasks: inventory.yml

- name: Look at each machine
  kube_node_info:
    name: "{{ inventory_hostname }}"
    look_for: "{{ kube_required_programs | list }}"
  register: kube_self
  vars: {muster_step: Examine the machines}

- name: Look at the control planes that --limit leaves out
  kube_node_info:
    name: "{{ item }}"
  loop: "{{ groups.kube_control_plane | reject('in', ansible_play_hosts_all) | list }}"
  delegate_to: "{{ item }}"
  run_once: true
  ignore_unreachable: true
  register: kube_left_out

- import_role: {name: muster_admin}
