- hosts: a
  gather_facts: false
  vars: {ansible_remote_tmp: "{{ playbook_dir }}/staging"}
  tasks:
    - script: where.sh
      register: ran
    - copy: {content: "{{ ran.stdout.startswith(ansible_remote_tmp) }}\n", dest: "{{ out }}/staged"}
