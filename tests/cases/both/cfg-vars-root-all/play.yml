- hosts: a
  gather_facts: false
  vars:
    seen: "{{ winner }}: {{ query('varnames', '^beside_', '^in_role') | sort | join(' ') }}\n"
  roles: [web]
  tasks:
    - copy: {dest: "{{ out }}/play", content: "{{ seen }}"}
    - include_tasks: steps/more.yml
