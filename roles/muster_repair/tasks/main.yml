# What kube_repair allows and needs no API server. Every certificate is renewed before anything
# restarts, so that etcd's members accept each other.
- import_role: {name: muster_certificates, tasks_from: renew}
  vars: {kube_renew_within_days: 1}
  when: "'certificate-expired' in kube_own_repairs"

- name: Mend etcd, a member at a time
  include_tasks: etcd.yml
  loop: "{{ kube_preflight.etcd_repair_turns | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars: {muster_turn: {nodes: "{{ kube_turn }}", of: "{{ kube_preflight.etcd_repair_turns | flatten }}"}}

- import_role: {name: muster_certificates, tasks_from: restart}
  when: "'certificate-expired' in kube_own_repairs"

- import_role: {name: muster_examine}

- import_role: {name: muster_judge}
  vars:
    kube_repairs_ahead: "{{ kube_dns_repairs }}"

- name: Note whether the operator has seen a plan
  set_fact:
    kube_plan_is_new: "{{ not kube_preflight.live }}"

- import_role: {name: muster_preflight, tasks_from: keep}

- name: Do what had to wait for the API
  when: kube_plan_is_new
  block:
    - import_role: {name: muster_bundle_check}

    - name: Ask again, now that there is a plan
      kube_confirm:
        question: Go ahead with this plan?
        unattended: true
      when: kube_plan.pending and not kube_assume_yes | bool
