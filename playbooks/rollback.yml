# Return a cluster to the state that upgrade.yml saved before a version step. It needs no API server,
# and can be run again after any failure.

- name: Look at the backups and decide
  hosts: kube_control_plane:kube_node
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, muster_list_includes: true}
  roles: [muster_groups, muster_defaults, muster_rollback_plan]

- name: Go back
  hosts: kube_control_plane:kube_node
  <<: *keywords
  pre_tasks:
    - name: Leave alone what has not changed
      meta: end_host
      when: ansible_check_mode or inventory_hostname not in kube_plan.returns
  roles: [muster_defaults, muster_rollback]

- name: Verify the cluster
  hosts: kube_control_plane:kube_node
  <<: *keywords
  roles:
    - muster_defaults
    - role: muster_verify
      vars:
        kube_verify_version: "{{ omit }}"
        kube_verify_network: true
