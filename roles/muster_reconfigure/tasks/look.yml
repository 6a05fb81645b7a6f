# Compares, and neither changes nor fails. It leaves kube_cluster_work and each host's kube_settings_work,
# with what cannot be done in kube_refusals.
- name: Take the settings of the whole cluster from its first control plane
  set_fact:
    kube_settings: "{{ kube_wanted_settings }}"
  run_once: true

- name: Compare the cluster's settings with the inventory
  kube_cluster_settings:
    wanted: "{{ kube_settings }}"
    waive: "{{ kube_waive }}"
  <<: &only_look
    check_mode: true
    changed_when: false
    failed_when: false
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_cluster_due

- name: Read the audit policy and the encryption key, or make them
  kube_api_files:
    audit_policy: "{{ kube_whole_audit_policy if kube_audit_log | bool else omit }}"
    encrypt: "{{ kube_encrypt_secrets }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  no_log: true
  when: kube_audit_log | bool or kube_encrypt_secrets | bool
  register: kube_shared

- name: See whether every Secret is encrypted
  kube_encrypt_secrets:
  <<: *only_look
  delegate_to: "{{ kube_admin }}"
  run_once: true
  when: kube_encrypt_secrets | bool and kube_cluster_due.stored is defined
  register: kube_secrets_due

- name: Compare each node with the inventory
  when: kube_is_compared and kube_cluster_due.stored is defined
  block:
    - name: Compare the control plane
      kube_control_plane_settings:
        wanted: "{{ kube_settings }}"
        stored: "{{ kube_cluster_due.stored }}"
        patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
        more_patches: "patches: {{ kube_compared_patches | to_json }}"
        files: "{{ kube_shared.files | default({}) }}"
        encrypts: "{{ kube_encrypt_secrets }}"
      <<: *only_look
      no_log: true
      when: kube_is_control_plane
      register: kube_plane_due

    - name: Compare the kubelet
      kube_kubelet_settings:
        wanted: "{{ kube_settings }}"
        stored: "{{ kube_cluster_due.stored }}"
        patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
        more_patches: "patches: {{ kube_compared_patches | to_json }}"
        waive: "{{ kube_waive }}"
      <<: *only_look
      register: kube_kubelet_due

- name: Compare containerd's settings
  include_role: {name: muster_registries}
  vars: {kube_only_look: true}
  when: kube_is_compared and kube_sets_runtime

- name: Compare the API's load balancer
  include_role: {name: muster_balancer, tasks_from: look}
  when: kube_has_balancer

- name: Note what differs, and what cannot be done
  set_fact:
    kube_cluster_work: "{{ kube_cluster_due.changes | default([]) + [kube_secrets_due.msg | default('')] | select | list }}"
    kube_settings_work: "{{ kube_balancer_due | default([]) + looks | map(attribute='changes', default=[]) | flatten }}"
    kube_refusals: "{{ looks | rejectattr('changes', 'defined') | map(attribute='msg', default='') | select | list }}"
  vars:
    looks: ["{{ kube_plane_due }}", "{{ kube_kubelet_due }}", "{{ kube_registries_due | default({}) }}"]
