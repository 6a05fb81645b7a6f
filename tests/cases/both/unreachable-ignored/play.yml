# An unreachable host is not rescued; ignore_unreachable keeps it in the play.
- hosts: all
  gather_facts: false
  tasks:
    - ping:
      ignore_unreachable: true
      register: first
    - raw: echo "{{ first is unreachable }} {{ first is failed }}" >> {{ out }}/{{ inventory_hostname }}
      delegate_to: a
    - block:
        - ping:
      rescue:
        - raw: echo "rescue" >> {{ out }}/{{ inventory_hostname }}
          delegate_to: a
      always:
        - raw: echo "always {{ ansible_play_hosts }}" >> {{ out }}/{{ inventory_hostname }}
          delegate_to: a
