# The ways of writing a module and its arguments.
- hosts: a
  gather_facts: false
  vars:
    module: copy
    given: {dest: "{{ out }}/from_variable", content: "variable\n"}
  tasks:
    - action: copy dest={{ out }}/words content="two words\n"
    - action: {module: "copy dest={{ out }}/mapping", content: "mapping\n"}
    - action: "{{ module }} dest={{ out }}/templated content=templated"
    - copy: "{{ given }}"
    - copy: dest={{ out }}/beats_args
      args: "{{ given }}"
    - local_action: {module: copy, args: {dest: "{{ out }}/local", content: local}}
    - ansible.legacy.shell: echo "a=b" > free_form chdir={{ out }}
    - set_fact: one=1 "two={{ 1 + 1 }} x"
      ignore_errors: true
      when: false
    - set_fact: {"named_{{ module }}": made}
    - raw: echo {{ named_copy }} > {{ out }}/key
