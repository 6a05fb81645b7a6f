- hosts: a
  gather_facts: false
  tasks:
    - block:
        - include_role: {name: app, tasks_from: absent}
      rescue:
        - copy: {content: "x\n", dest: "{{ out }}/rescued"}
    - block:
        - include_role: {name: absent, rescuable: false}
      rescue:
        - copy: {content: "x\n", dest: "{{ out }}/not-rescued"}
