# Each entry point of muster_defaults has no tasks, only an argument spec.
- import_role: {name: muster_defaults, tasks_from: cluster}
- import_role: {name: muster_defaults, tasks_from: install}
- import_role: {name: muster_defaults, tasks_from: upgrade}
- import_role: {name: muster_defaults, tasks_from: site}

- name: Check that each hook exists
  assert:
    that: >-
      (item.tasks is defined) != (item.role is defined)
      and (item.tasks is not defined or item.tasks is file)
    fail_msg: "A hook names one role, or one file of tasks below {{ '.' | realpath }}; this does not: {{ item }}"
    quiet: true
  loop: "{{ kube_hooks.values() | select | flatten }}"
