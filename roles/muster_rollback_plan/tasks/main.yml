- import_role: {name: muster_examine}
  vars: {kube_for_rollback: true, muster_step: Examine the nodes}

- name: Find the saved state
  kube_rollback_plan:
    hosts: "{{ kube_hosts }}"
    control_planes: "{{ groups.kube_control_plane }}"
    backup: "{{ kube_rollback_to | default(omit, true) }}"
    etcd: "{{ kube_rollback_etcd }}"
    waive: "{{ kube_waive }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_plan

- name: Say what goes back, and what would be lost
  debug:
    msg: "{{ kube_plan.report }}"
  run_once: true
  vars: {muster_plan: "{{ kube_plan.report }}"}

- name: Stop at a blocker
  fail:
    msg: "The rollback is blocked by: {{ kube_plan.blockers | join(', ') }}."
  run_once: true
  when: kube_plan.blockers | length > 0

- name: Stop at a host that could not be looked at
  fail:
    msg: "Mend the connection, or leave it out with --limit: {{ kube_unseen }}"
  run_once: true
  when: kube_unseen | length > 0

- name: Ask
  kube_confirm:
    question: Roll the cluster back to {{ kube_plan.version }}?
    unattended: true
  when: not kube_assume_yes | bool
