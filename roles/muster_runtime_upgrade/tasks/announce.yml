- import_tasks: main.yml

- name: Show what becomes of the runtime
  debug:
    msg: "{{ kube_work }}"
  when: kube_work | length > 0
