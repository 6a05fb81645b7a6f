# Save a verified snapshot of etcd and the certificates into kube_backup_dir, now. With
# kube_backup_schedule, each control plane also gets a timer.

- name: Back the cluster up
  hosts: kube_control_plane
  become: true
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  roles: [muster_groups, muster_defaults, muster_features]
  tasks:
    - name: Look at the control planes, and choose one that works
      tags: [always]
      block:
        - import_role: {name: muster_features, tasks_from: maintenance}

        - name: Examine each control plane
          kube_examine:
            name: "{{ inventory_hostname }}"
          ignore_unreachable: true
          register: kube_self

        - import_role: {name: muster_admin}

    - import_role: {name: muster_routine_backup}
      tags: [backup]

    - name: Give each control plane the timer
      kube_backup_timer:
        schedule: "{{ kube_backup_schedule }}"
        keep: "{{ kube_backup_keep }}"
      when: kube_backup_schedule is not none
      tags: [timer]
