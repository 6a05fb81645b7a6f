- ping: {unknown_to_the_native_one: 1}
  register: own
- ansible.builtin.ping:
  register: builtin
