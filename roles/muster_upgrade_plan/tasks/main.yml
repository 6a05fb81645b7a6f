- name: Judge the upgrade
  kube_upgrade_plan:
    version: "{{ kube_version }}"
    hosts: "{{ kube_hosts }}"
    control_planes: "{{ groups.kube_control_plane }}"
    dns_managed_by: "{{ kube_dns_managed_by }}"
    waive: "{{ kube_waive }}"
    ignore_preflight_errors: "{{ kubeadm_ignore_preflight_errors }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_plan

- name: Show the plan
  debug:
    msg: "{{ kube_plan.summary.splitlines() }}"
  run_once: true
