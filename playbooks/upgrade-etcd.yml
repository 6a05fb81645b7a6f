# Upgrade an etcd that runs as a service to kube_etcd_version, a member at a time after a backup; and
# defragment any etcd. Machines that run nothing but etcd are in the group `etcd`.

- name: Look at etcd and decide
  hosts: "kube_control_plane:kube_node{{ ':etcd' if 'etcd' in groups else '' }}"
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, muster_list_includes: true}
  tags: [always]
  pre_tasks:
    - import_role: {name: muster_groups}
      when: "'kube_control_plane' in group_names or 'kube_node' in group_names"

    - name: Put back any change that was cut off
      kube_undo_unfinished:

    - name: Look at each machine
      kube_node_info:
        name: "{{ inventory_hostname }}"
      register: kube_self

    - import_role: {name: muster_admin}

    - import_role: {name: muster_features, tasks_from: maintenance}
  roles: [muster_defaults, muster_features, muster_etcd]

- name: Upgrade and defragment etcd
  hosts: "kube_control_plane:kube_node{{ ':etcd' if 'etcd' in groups else '' }}"
  <<: *keywords
  roles: [muster_defaults, muster_features]
  tasks:
    - import_role: {name: muster_etcd, tasks_from: work}
      when: kube_etcd_work | length > 0 and not ansible_check_mode
