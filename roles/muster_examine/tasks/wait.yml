- name: Wait for any other upgrade, on every control plane
  kube_wait_turn:
    wait: "{{ kube_wait_seconds }}"
  loop: "{{ groups.kube_control_plane }}"
  delegate_to: "{{ item }}"
  run_once: true
  ignore_unreachable: true
