# A fatal error stops the playbook even for a host that had already left the play.
- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - raw: echo "start" >> {{ out }}/{{ inventory_hostname }}
    - meta: end_host
      when: inventory_hostname == 'a'
    - block:
        - fail:
          when: inventory_hostname == 'b'
      rescue:
        - fail:
          when: inventory_hostname == 'b'
- hosts: all
  gather_facts: false
  tasks:
    - raw: echo "next play" >> {{ out }}/{{ inventory_hostname }}
