- name: Run the site's hooks for {{ kube_hook }}
  include_tasks: hook.yml
  loop: "{{ kube_hooks[kube_hook] | default([], true) }}"
  loop_control:
    loop_var: kube_hook_entry
