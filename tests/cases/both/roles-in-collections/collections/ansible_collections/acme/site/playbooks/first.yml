- hosts: a
  gather_facts: false
  tasks:
    - raw: echo "playbook {{ playbook_dir }}" >> {{ out }}/a
