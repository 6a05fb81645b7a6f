- name: Wait for a steady control plane at the old version
  kube_wait_api:
    node: "{{ kube_host.node_name }}"
    version: "{{ kube_plan.version }}"
    steady: "{{ kube_steady_seconds }}"
    wait: "{{ kube_control_plane_seconds }}"
