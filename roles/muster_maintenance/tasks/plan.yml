# From each host's kube_work and the cluster's kube_cluster_work, which are lists of lines, and from
# kube_disruption.
- name: Judge the cluster, and say who goes when
  kube_maintenance_plan:
    hosts: "{{ kube_hosts }}"
    others: "{{ kube_others }}"
    unseen: "{{ kube_unseen }}"
    control_planes: "{{ groups.kube_control_plane }}"
    work: >-
      {{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, 'kube_work')))
      | combine({'The cluster': kube_cluster_work | default([])}) }}
    disruption: "{{ kube_disruption }}"
    batch: "{{ [kube_upgrade_batch | default(1)] | flatten | map('string') | list }}"
    drain_pod_selector: "{{ kube_drain_pod_selector | default(omit, true) }}"
    waive: "{{ kube_waive }}"
    settle: "{{ kube_settle_seconds }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_maintenance

- name: Show the cluster, the plan and the findings
  debug:
    msg: "{{ kube_maintenance.report }}"
  run_once: true
  vars: {muster_plan: "{{ kube_maintenance.report }}"}

- name: Stop at a blocker
  fail:
    msg: "{{ kube_playbook }} is blocked by: {{ kube_maintenance.blockers | join(', ') }}."
  run_once: true
  when: kube_maintenance.blockers | length > 0
