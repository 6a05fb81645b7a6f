# Install the system's updates, a node at a time: drain, update with Kubernetes held, reboot if that is
# needed, wait, uncordon.

- name: Look at the cluster and decide
  hosts: kube_control_plane:kube_node
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, muster_list_includes: true, kube_playbook: patch-nodes.yml}
  tags: [always]
  roles: [muster_groups, muster_defaults, muster_features, muster_survey, muster_patch]
  tasks:
    - import_role: {name: muster_differences}
      vars: {kube_applies: []}

    - import_role: {name: muster_maintenance, tasks_from: ask}

- name: Patch
  hosts: kube_control_plane:kube_node
  <<: *keywords
  roles: [muster_defaults, muster_features]
  tasks:
    - name: Download the updates, while everything still runs
      kube_system_updates:
        state: downloaded
        hold: "{{ kube_patch_hold }}"
      when: kube_updates.packages | length > 0

    - import_role: {name: muster_maintenance}
      vars: {kube_work_role: muster_patch}

    - import_role: {name: muster_maintenance, tasks_from: verify}
