- ping:
  register: own
- ansible.builtin.ping:
  register: builtin
