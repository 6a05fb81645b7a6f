- hosts: a
  gather_facts: false
  tasks:
    - {command: "true", notify: grouped}
    - meta: flush_handlers
    - {command: "true", notify: nested}
  handlers:
    - block:
        - {name: grouped, copy: {dest: "{{ out }}/grouped", content: "ran\n"}}
    - {name: nested, include_tasks: nested.yml}
