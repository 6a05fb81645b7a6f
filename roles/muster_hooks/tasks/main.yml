- name: Run the site's hooks for {{ kube_hook }}
  include_tasks: hook.yml
  loop: "{{ kube_hooks[kube_hook] | default([], true) }}"
  vars:
    # The site's own commands must not run twice when a run is resumed.
    muster_afresh: false
    # Which they are shows only in a run.
    muster_list_includes: false
  loop_control:
    loop_var: kube_hook_entry
