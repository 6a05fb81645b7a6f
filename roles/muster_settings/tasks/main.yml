# Each entry point of muster_defaults has no tasks, only an argument spec. A playbook that names the
# groups which it uses is not stopped by a setting that means something else to another tool.
- import_role: {name: muster_defaults, tasks_from: cluster}
- import_role: {name: muster_defaults, tasks_from: install}
  when: "'install' in kube_settings_used | default(['install'])"
- import_role: {name: muster_defaults, tasks_from: upgrade}
  when: "'upgrade' in kube_settings_used | default(['upgrade'])"
- import_role: {name: muster_defaults, tasks_from: site}
  when: "'site' in kube_settings_used | default(['site'])"
- import_role: {name: muster_defaults, tasks_from: bundles}
  when: "'bundles' in kube_settings_used | default(['bundles'])"

- name: Check that each hook exists
  assert:
    that: >-
      (item.tasks is defined) != (item.role is defined)
      and ((item.tasks is file) if (item.tasks is defined) else is_elsewhere or folders | select('directory') | list != [])
    fail_msg: "A hook names one role, or one file of tasks below {{ '.' | realpath }}; this does not: {{ item }}"
    quiet: true
  vars:
    folders: >-
      {{ (['.', 'roles'] + query('config', 'DEFAULT_ROLES_PATH') | flatten) | product([item.role]) | map('path_join') | list }}
    # In a collection, or embedded.
    is_elsewhere: "{{ item.role is match('muster_|[a-z0-9_]+[.][a-z0-9_]+[.]') }}"
  loop: "{{ kube_hooks.values() | select | flatten if 'site' in kube_settings_used | default(['site']) else [] }}"
