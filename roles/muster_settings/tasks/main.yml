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
  kube_check_files:
    named_in: kube_hooks
  when: "'site' in kube_settings_used | default(['site']) and kube_hooks | length > 0"
