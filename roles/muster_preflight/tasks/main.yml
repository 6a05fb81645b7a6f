- name: Check the inventory
  assert:
    that:
      - kube_version is defined
      - groups.kube_control_plane | default([]) | length > 0
    fail_msg: The inventory must set kube_version, and have a group kube_control_plane.
    quiet: true
  run_once: true

- import_role: {name: muster_examine}

- import_role: {name: muster_settings}
  when: kube_self.host is defined

- import_role: {name: muster_judge}

- import_tasks: keep.yml
