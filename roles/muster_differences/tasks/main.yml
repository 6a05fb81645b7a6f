# Finds what the inventory asks for and the cluster lacks, as kube_differences. It warns of all that the
# playbooks in kube_applies do not apply; without that list, it only looks.
- name: Compare the cluster with the inventory
  import_tasks: compare.yml
  # A setting that this run does not use must not stop it, even if it cannot be rendered.
  ignore_errors: true

- name: Note each host's differences
  set_fact:
    kube_own_differences:
      install.yml: "{{ ['join the cluster'] if kube_self.host is defined and not kube_is_member else [] }}"
      upgrade.yml: "{{ ['kubelet: %s -> %s' % (running, wanted)] if running and running != wanted else [] }}"
      reconfigure.yml: "{{ kube_settings_work | default([]) + kube_refusals | default([]) }}"
      upgrade-runtime.yml: "{{ kube_runtime_differs.changes | default([]) }}"
      backup.yml: "{{ kube_timer_differs.changes | default([]) }}"
  vars:
    running: "{{ kube_self.host.running_kubelet | default('', true) }}"
    wanted: "v{{ (kube_version | string).lstrip('v') }}"

- name: Name what this playbook does not apply
  kube_differences:
    hosts: "{{ dict(ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, 'kube_own_differences'))) }}"
    cluster:
      reconfigure.yml: "{{ kube_cluster_work | default([]) + [kube_cluster_due.msg | default('')] | select | list }}"
      install.yml: "{{ kube_pod_network.changes | default([]) if kube_preflight is not defined else [] }}"
      upgrade-etcd.yml: "{{ ['etcd: %s -> %s' % (behind | join(', '), kube_etcd_release[1:])] if behind else [] }}"
    warn_unless: "{{ kube_applies | default(omit) }}"
  vars:
    behind: "{{ kube_etcd_differs.members | default([]) | map(attribute='version') | reject('eq', kube_etcd_release[1:]) | unique }}"
  run_once: true
  register: kube_differences
