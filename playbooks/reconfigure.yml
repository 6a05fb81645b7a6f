# Bring a live cluster to the inventory's settings, and leave alone what the inventory does not mention.
# A node that a change breaks is put back. roles/muster_reconfigure/tasks/main.yml has the steps.

- name: Look at the cluster and decide
  hosts: kube_control_plane:kube_node
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, muster_list_includes: true, kube_playbook: reconfigure.yml}
  tags: [always]
  roles: [muster_groups, muster_defaults, muster_features, muster_survey]
  tasks:
    - import_role: {name: muster_reconfigure, tasks_from: plan}

    - import_role: {name: muster_differences}
      vars: {kube_applies: [reconfigure.yml]}

    - import_role: {name: muster_maintenance, tasks_from: ask}

- name: Reconfigure
  hosts: kube_control_plane:kube_node
  <<: *keywords
  roles:
    - muster_defaults
    - muster_features
    - {role: muster_reconfigure, when: kube_maintenance.pending and not ansible_check_mode}
  tasks:
    - import_role: {name: muster_maintenance, tasks_from: verify}
