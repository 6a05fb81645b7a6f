- import_tasks: main.yml

- name: Show what becomes of the runtime
  debug:
    msg: "{{ kube_work }}"
  when: kube_work | length > 0
  vars:
    muster_plan: >-
      {{ ansible_play_hosts | map('extract', hostvars, 'kube_work') | flatten | unique }}
