# Finds what the inventory asks for and the cluster lacks, as kube_differences. It warns of all that the
# playbooks in kube_applies do not apply; without that list, it only looks.
- name: Compare the settings
  include_role: {name: muster_reconfigure, tasks_from: look}
  vars:
    kube_is_compared: "{{ kube_is_member }}"
    kube_compared_patches: "{{ [] if kube_preflight.pending | default(false) else kubeadm_patches }}"
  when: "'reconfigure.yml' not in kube_applies | default([]) and kube_mentions_settings"

- name: Compare the runtime's versions
  kube_runtime:
    containerd: "{{ kube_runtime_parts.containerd if 'containerd_version' in kube_inventory else omit }}"
    runc: "{{ kube_runtime_parts.runc if 'runc_version' in kube_inventory else omit }}"
    cni: "{{ kube_runtime_parts.cni if 'cni_version' in kube_inventory else omit }}"
    waive: [runtime-setting-removed]
  <<: &only_look
    check_mode: true
    changed_when: false
    failed_when: false
  when:
    - kube_is_member and 'upgrade-runtime.yml' not in kube_applies | default([])
    - (kube_host.runtime | default('', true)).startswith('containerd')
    - "['containerd_version', 'runc_version', 'cni_version'] | select('in', kube_inventory) | list | length > 0"
  register: kube_runtime_differs

- name: Compare the timer of backups
  kube_backup_timer:
    schedule: "{{ kube_backup_schedule }}"
    keep: "{{ kube_backup_keep }}"
  check_mode: true
  failed_when: false
  changed_when: false
  when: kube_is_member and kube_is_control_plane and kube_backup_schedule is not none
  register: kube_timer_differs

- name: Compare etcd's version
  kube_wait_etcd:
    wait: 0
  <<: *only_look
  delegate_to: "{{ kube_admin }}"
  run_once: true
  when: kube_etcd_version is truthy
  register: kube_etcd_differs

- name: Compare the pod network's version
  include_role: {name: muster_pod_network, tasks_from: look}
  when: kube_names_network and kube_network_version is truthy and kube_pod_network is not defined and kube_cluster_due.stored is defined

- name: Note each host's differences
  set_fact:
    kube_own_differences:
      install.yml: "{{ ['join the cluster'] if kube_self.host is defined and not kube_is_member else [] }}"
      upgrade.yml: "{{ ['kubelet: %s -> %s' % (running, wanted)] if running and running != wanted else [] }}"
      reconfigure.yml: "{{ kube_settings_work | default([]) + kube_refusals | default([]) if compared else [] }}"
      upgrade-runtime.yml: "{{ kube_runtime_differs.changes | default([]) }}"
      backup.yml: "{{ kube_timer_differs.changes | default([]) }}"
  vars:
    running: "{{ kube_self.host.running_kubelet | default('', true) }}"
    wanted: "v{{ (kube_version | string).lstrip('v') }}"
    compared: "{{ kube_cluster_due is defined }}"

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
