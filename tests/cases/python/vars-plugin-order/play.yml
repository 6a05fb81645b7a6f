# Where vars plugins stand among the other sources, and what their values may be.
- hosts: a
  gather_facts: false
  roles: [brings]
  tasks:
    - copy:
        dest: "{{ out }}/values"
        mode: "0644"
        content: |
          {% for name in 'early late over_inventory on_host templated sealed from_role dormant'.split() %}
          {{ name }}: {{ lookup('vars', name, default='unset') }}
          {% endfor %}
