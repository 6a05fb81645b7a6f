# Python filters, tests and lookups. They see the task's variables, and a node's text stays text.
- hosts: a
  gather_facts: false
  roles: [parity]
  vars:
    author: "{{ 'me' | wrap('<', right='>') }}"
  tasks:
    - command: printf %s%s '{' '{ 6 * 7 }}'
      register: printed
    - set_fact: {from_node: "{{ printed.stdout }}"}
    - debug: {msg: "{{ 1 | crash }}"}
      register: crashed
      ignore_errors: true
    - set_fact: {looped: "{{ looped | default('') ~ item }}"}
      with_peek: [author]
    - copy:
        dest: "{{ out }}/a"
        content: |
          {{ 'é' | signed }} / {{ '/a/b' | basename }} / {{ '/a/b' | ansible.builtin.basename }}
          {{ ({'a': 1} | invert)[1] }} {{ 'x' | acme.tools.shout }} {{ ['x', 'y'] | map('wrap', '-') | join }}
          {{ 9 is multiple_of 3 }} {{ [1, 2, 4] | select('multiple_of', 2) | join(',') }}
          {{ lookup('peek', 'author', 'missing', 'from_node', suffix='!') }} {{ looped }}
          {{ from_node | wrap('') }}
          {{ crashed.failed }}
