# Paths start at the site's folder, where muster runs, and not at the embedded playbook's.
- name: Run the hook's tasks
  include_tasks: "{{ kube_hook_entry.tasks | realpath }}"
  when: kube_hook_entry.tasks is defined

- name: Run the hook's role
  include_role:
    name: "{{ kube_hook_folder if kube_hook_folder is directory else kube_hook_entry.role }}"
  vars:
    kube_hook_folder: "{{ ('roles/' ~ kube_hook_entry.role) | realpath }}"
  when: kube_hook_entry.role is defined
