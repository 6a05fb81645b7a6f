- name: List what each machine lacks
  set_fact:
    kube_files: "{{ [kube_etcd_file] if kube_etcd_due.changes | default([]) else [] }}"

- name: Download it once, and verify it
  cached_download:
    files: "{{ ansible_play_hosts | map('extract', hostvars, 'kube_files') | flatten }}"
  run_once: true
  register: kube_downloads

- import_role: {name: muster_push}
  vars: {muster_step: Copy the binaries to the nodes}

- import_role: {name: muster_routine_backup}

# The loop takes turns, as muster_upgrade_step explains.
- name: Upgrade the members, one at a time
  include_tasks: member.yml
  loop: "{{ [inventory_hostname] if kube_files else [] }}"
  loop_control: {loop_var: kube_turn}
  vars:
    muster_turn:
      nodes: "{{ kube_turn }}"
      of: "{{ ansible_play_hosts | map('extract', hostvars) | selectattr('kube_files') | map(attribute='inventory_hostname') | list }}"

- name: Defragment the members, one at a time
  kube_defragment_etcd:
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true

- name: Wait for a steady control plane
  kube_wait_api:
    node: "{{ kube_host.node_name }}"
    wait: "{{ kube_control_plane_seconds }}"
  when: kube_is_control_plane
