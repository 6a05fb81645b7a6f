# Blocks, includes and handlers when hosts do not move in step.
- hosts: all
  strategy: free
  gather_facts: false
  tasks:
    - block:
        - include_tasks: step.yml
          loop: [1, 2]
        - fail:
          when: inventory_hostname != 'a'
      rescue:
        - fail:
          when: inventory_hostname == 'c'
      always:
        - raw: echo "always" >> {{ out }}/{{ inventory_hostname }}
  handlers:
    - name: note
      raw: echo "handler" >> {{ out }}/{{ inventory_hostname }}
