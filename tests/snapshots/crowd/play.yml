- hosts: all
  gather_facts: false
  vars:
    number: "{{ inventory_hostname[-4:] | int }}"
  tasks:
    - name: Sort them
      debug: {msg: "{{ 'odd' if number | int is odd else 'even' }}"}
      when: number | int > 10
    - name: Check the disk
      fail: {msg: /var is full}
      when: number | int % 400 == 0
