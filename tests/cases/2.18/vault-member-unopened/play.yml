- hosts: a
  gather_facts: false
  vars_files: [vars.yml]
  tasks:
    - set_fact: {kept: "{{ secret }}"}
    - copy:
        dest: "{{ out }}/beside"
        content: |
          {{ locked.open }} {{ locked | length }} {{ locked.sealed is defined }}
          {{ (locked | combine({'more': 2})).more }} {{ hostvars.a.kept }}
    - copy: {dest: "{{ out }}/used", content: "{{ locked.sealed }}"}
      ignore_errors: true
