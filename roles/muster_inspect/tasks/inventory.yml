- name: Check the inventory
  assert:
    that:
      - kube_version is defined
      - groups.kube_control_plane | default([]) | length > 0
    fail_msg: The inventory must set kube_version, and have a group kube_control_plane.
    quiet: true
  run_once: true
