- hosts: a
  gather_facts: false
  tasks:
    - copy: {content: "x\n", dest: "{{ out }}/before"}
    - block:
        - include_tasks: foreign.yml
      rescue:
        - copy: {content: "x\n", dest: "{{ out }}/rescued"}
