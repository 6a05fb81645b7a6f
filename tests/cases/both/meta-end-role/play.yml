# end_role leaves the innermost role, for the hosts whose condition holds, and skips its always.
- hosts: a:b
  gather_facts: false
  roles: [outer]
  tasks:
    - raw: echo "after" >> {{ out }}/{{ inventory_hostname }}
