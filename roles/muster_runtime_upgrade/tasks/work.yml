- name: Replace the runtime
  kube_runtime:
    containerd: "{{ kube_runtime_parts.containerd }}"
    runc: "{{ kube_runtime_parts.runc }}"
    cni: "{{ kube_runtime_parts.cni }}"
    waive: "{{ kube_waive }}"
