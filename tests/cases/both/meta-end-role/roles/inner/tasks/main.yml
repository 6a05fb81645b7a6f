- block:
    - meta: end_role
      when: inventory_hostname == 'a'
    - raw: echo "inner {{ ansible_parent_role_names }}" >> {{ out }}/{{ inventory_hostname }}
  always:
    - raw: echo "always" >> {{ out }}/{{ inventory_hostname }}
