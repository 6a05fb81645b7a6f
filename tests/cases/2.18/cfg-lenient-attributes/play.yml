- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: write.yml
      become_user: nobody
    - fail:
      when: inventory_hostname != 'b'
