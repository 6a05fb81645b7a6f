- name: Compare the runtime with the inventory's, and judge its configuration
  kube_runtime:
    containerd: "{{ kube_runtime_parts.containerd }}"
    runc: "{{ kube_runtime_parts.runc }}"
    cni: "{{ kube_runtime_parts.cni }}"
    waive: "{{ kube_waive }}"
  check_mode: true
  changed_when: false
  when: kube_has_joined
  register: kube_runtime_due

- name: Note each node's work
  set_fact:
    kube_work: "{{ kube_runtime_due.changes | default([]) }}"
