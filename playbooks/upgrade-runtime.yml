# Upgrade containerd, runc and the CNI plugins to the inventory's versions, a drained node at a time.

- name: Look at the cluster and decide
  hosts: kube_control_plane:kube_node
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, muster_list_includes: true, kube_playbook: upgrade-runtime.yml}
  tags: [always]
  roles: [muster_groups, muster_defaults, muster_features, muster_survey, muster_runtime_upgrade]
  tasks:
    - import_role: {name: muster_maintenance, tasks_from: plan}
      vars: {kube_disruption: drain}

    - import_role: {name: muster_differences}
      vars: {kube_applies: [upgrade-runtime.yml]}

    - import_role: {name: muster_maintenance, tasks_from: ask}

- name: Upgrade the runtime
  hosts: kube_control_plane:kube_node
  <<: *keywords
  roles: [muster_defaults, muster_features]
  tasks:
    - import_role: {name: muster_runtime_upgrade, tasks_from: stage}

    - import_role: {name: muster_maintenance}
      vars: {kube_work_role: muster_runtime_upgrade}

    - import_role: {name: muster_maintenance, tasks_from: verify}
