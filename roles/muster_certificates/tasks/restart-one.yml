- name: Restart the control plane with its new certificates
  kube_restart_control_plane:
    wait: "{{ kube_control_plane_seconds }}"
