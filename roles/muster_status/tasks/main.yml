- import_role: {name: muster_inspect, tasks_from: inventory}

- name: Examine each machine
  kube_examine:
    name: "{{ inventory_hostname }}"
  ignore_unreachable: true
  ignore_errors: true
  register: kube_self

- name: Examine the control planes that --limit leaves out
  kube_examine:
    name: "{{ item }}"
  loop: "{{ groups.kube_control_plane | reject('in', ansible_play_hosts_all) | list }}"
  delegate_to: "{{ item }}"
  run_once: true
  ignore_unreachable: true
  register: kube_left_out

- import_role: {name: muster_admin}

- name: Compare the cluster with the inventory
  include_role: {name: muster_differences}
  when: (kube_hosts + kube_others) | selectattr('plane') | rejectattr('plane.api_trouble') | list | length > 0

- name: Find the controller's latest backup
  kube_backups:
    folder: "{{ kube_backup_copies }}"
    authority: "{{ (kube_hosts + kube_others) | map(attribute='authority') | select | first | default(omit) }}"
  run_once: true
  register: kube_backups

- name: Describe the cluster
  kube_status:
    hosts: "{{ kube_hosts | selectattr('membership', 'eq', 'joined') | list }}"
    others: "{{ kube_others }}"
    unseen: "{{ dict(ansible_play_hosts | zip(looks | map(attribute='msg', default='')) | selectattr('1')) }}"
    control_planes: "{{ groups.kube_control_plane }}"
    backup: "{{ kube_backups.latest | default(omit, true) }}"
    differences: "{{ kube_differences.differences | default({}) }}"
  vars:
    looks: "{{ ansible_play_hosts | map('extract', hostvars, 'kube_self') | list }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_status

- name: Write that as JSON
  copy:
    content: "{{ kube_status.status | to_nice_json }}\n"
    dest: "{{ kube_status_file | expanduser | realpath }}"
    mode: "0600"
  delegate_to: localhost
  become: false
  vars: {ansible_become: false}
  check_mode: false
  changed_when: false
  run_once: true
  when: kube_status_file is truthy

- name: Show it
  debug:
    msg: "{{ kube_status.report }}"
  run_once: true
  vars: {muster_plan: "{{ kube_status.report }}"}
