- hosts: a
  gather_facts: false
  tasks:
    - copy: {content: "x\n", dest: "{{ out }}/second"}
