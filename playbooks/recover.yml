# Bring a cluster back after machines are lost. Put new machines in the inventory, or delete the lost ones
# from it. What is left decides the way: etcd's quorum, one member's data, or the backup that
# kube_recover_from names. It says first what would be lost, and asks.

- name: Look at what is left and decide
  hosts: kube_control_plane:kube_node
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  tags: [always]
  roles: [muster_groups, muster_defaults, muster_features]
  tasks:
    - import_role: {name: muster_recover, tasks_from: plan}

- name: Save what can be saved, and reset the rest
  hosts: kube_control_plane:kube_node
  <<: *keywords
  pre_tasks:
    # Each later step needs the cluster that the one before it brings back.
    - name: End a check with the plan
      meta: end_host
      when: ansible_check_mode
  roles: [muster_defaults, muster_features, muster_recover]

- name: Found the cluster again from a backup, if no control plane is left
  hosts: kube_control_plane:kube_node
  <<: *keywords
  pre_tasks:
    - name: Leave that to one machine
      meta: end_host
      when: ansible_check_mode or kube_recovery.way != 'rebuild' or inventory_hostname != kube_recovery.keeper
  roles: [muster_defaults, muster_features]
  tasks:
    - import_role: {name: muster_recover, tasks_from: rebuild}

- name: Make room for the new machines
  hosts: kube_control_plane:kube_node
  <<: *keywords
  roles: [muster_defaults, muster_features]
  tasks:
    - import_role: {name: muster_recover, tasks_from: tidy}
      when: not ansible_check_mode

# Joins every empty machine, and verifies the cluster.
- import_playbook: install.yml
  when: not ansible_check_mode
