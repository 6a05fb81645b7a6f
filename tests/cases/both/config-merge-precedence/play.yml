# ansible.cfg can merge mappings, rename groups and reorder the precedence of group variables.
- hosts: my_group:localhost
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/{{ inventory_hostname }}"
        content: |
          {{ winner }} {{ group_names | join(',') }}
          table: {{ table | to_json(sort_keys=true) }}
