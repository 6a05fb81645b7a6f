- name: deploy
  hosts: a,b
  gather_facts: false
  validate_argspec: true
  vars: {port: "{{ 80 if inventory_hostname == 'a' else 'many' }}"}
  pre_tasks:
    - copy: {content: "x\n", dest: "{{ out }}/{{ inventory_hostname }}"}
