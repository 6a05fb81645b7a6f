# An inventory plugin that muster does not have is run by ansible-core.
- hosts: web
  gather_facts: false
  tasks:
    - copy: {dest: "{{ out }}/{{ inventory_hostname }}", content: "{{ kind }} {{ groups.db | join(',') }}"}
