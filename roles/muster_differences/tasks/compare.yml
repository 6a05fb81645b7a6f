- name: Compare the settings
  include_role: {name: muster_reconfigure, tasks_from: look, apply: {ignore_errors: true}}
  vars:
    kube_is_compared: "{{ kube_is_member }}"
    kube_compared_patches: "{{ [] if kube_preflight.pending | default(false) else kubeadm_patches }}"
  when: "'reconfigure.yml' not in kube_applies | default([]) and kube_mentions_settings"

- name: Compare the runtime's versions
  kube_runtime:
    containerd: "{{ kube_runtime_parts.containerd if kube_mentions_runtime.containerd else omit }}"
    runc: "{{ kube_runtime_parts.runc if kube_mentions_runtime.runc else omit }}"
    cni: "{{ kube_runtime_parts.cni if kube_mentions_runtime.cni else omit }}"
    waive: [runtime-setting-removed]
  <<: &only_look
    check_mode: true
    changed_when: false
    failed_when: false
  when:
    - kube_is_member and 'upgrade-runtime.yml' not in kube_applies | default([])
    - (kube_host.runtime | default('', true)).startswith('containerd')
    - kube_mentions_runtime.values() is any
  register: kube_runtime_differs

- name: Compare the timer of backups
  kube_backup_timer:
    schedule: "{{ kube_backup_schedule }}"
    keep: "{{ kube_backup_keep }}"
  <<: *only_look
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
