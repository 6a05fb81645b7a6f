dependencies:
  - {role: optional, when: inventory_hostname == 'a'}
  - {role: optional, when: inventory_hostname == 'b'}
  - r6
