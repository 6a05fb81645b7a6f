- name: Judge the upgrade
  kube_upgrade_plan:
    version: "{{ kube_judged_version | default(kube_version) }}"
    path: "{{ [] if kube_judged_version is defined else kube_upgrade_path }}"
    hosts: "{{ kube_hosts }}"
    others: "{{ kube_others }}"
    unseen: "{{ kube_unseen }}"
    control_planes: "{{ groups.kube_control_plane }}"
    batch: "{{ [kube_upgrade_batch | default(1)] | flatten | map('string') | list }}"
    programs_from: "{{ 'files' if muster_bundle | default(false) else kube_programs_from }}"
    pulls_images: "{{ not kube_loads_images and 'images' not in ansible_skip_tags }}"
    image_repository: "{{ kube_image_repo | default(omit, true) }}"
    dns_managed_by: "{{ kube_dns_managed_by }}"
    waive: "{{ kube_waive }}"
    repair: "{{ kube_repairs_ahead | default(kube_repair) }}"
    ignore_preflight_errors: "{{ kubeadm_ignore_preflight_errors }}"
    drain_pod_selector: "{{ kube_drain_pod_selector | default(omit, true) }}"
    settle: "{{ kube_settle_seconds }}"
    disturbed: "{{ kube_has_waited or kube_preflight is defined }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_plan

- name: Show the cluster, the plan and the findings
  debug:
    msg: "{{ kube_plan.report }}"
  run_once: true
  when: kube_judged_version is not defined or kube_plan.blockers | length > 0
  vars: {muster_plan: "{{ kube_plan.brief }}"}

- name: Export the cluster's state
  copy:
    content: "{{ kube_plan.state | to_nice_json }}\n"
    dest: "{{ kube_state_file | expanduser | realpath }}"
    mode: "0600"
  delegate_to: localhost
  become: false
  vars: {ansible_become: false}
  run_once: true
  when: kube_state_file | default('', true) != '' and kube_plan.live and kube_judged_version is not defined

- name: Stop at a blocker
  fail:
    msg: "The upgrade is blocked by: {{ kube_plan.blockers | join(', ') }}."
  run_once: true
  when: kube_plan.blockers | length > 0
