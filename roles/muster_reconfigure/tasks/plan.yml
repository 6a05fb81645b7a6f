- name: Check that every control plane is in the run
  assert:
    that: groups.kube_control_plane | difference(ansible_play_hosts_all) | length == 0
    fail_msg: The control planes share their settings and keys, so --limit may leave out only workers.
    quiet: true
  run_once: true

- import_tasks: look.yml

- name: Note each node's work
  set_fact:
    kube_work: "{{ kube_settings_work }}"

- import_role: {name: muster_maintenance, tasks_from: plan}
  vars: {kube_disruption: restart}

- name: Stop at a setting that cannot be applied
  fail:
    msg: "{{ refusals | join(newline) }}"
  vars:
    newline: "\n"
    refusals: >-
      {{ ([kube_cluster_due.msg | default('')] + ansible_play_hosts | map('extract', hostvars, 'kube_refusals') | flatten)
      | select | unique }}
  run_once: true
  when: refusals | length > 0
