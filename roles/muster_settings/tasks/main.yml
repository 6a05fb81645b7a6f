# Each entry point of muster_defaults has no tasks, only an argument spec.
- import_role: {name: muster_defaults, tasks_from: cluster}
- import_role: {name: muster_defaults, tasks_from: install}
- import_role: {name: muster_defaults, tasks_from: upgrade}
- import_role: {name: muster_defaults, tasks_from: site}
- import_role: {name: muster_defaults, tasks_from: bundles}

- name: Check that the patches have one source
  assert:
    that: not kubeadm_patches or kubeadm_patches_dir == kube_patches_folder
    fail_msg: Set kubeadm_patches or kubeadm_patches_dir, not both.
    quiet: true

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
  loop: "{{ kube_hooks.values() | select | flatten }}"
