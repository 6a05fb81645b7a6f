plugin: ansible.builtin.constructed
leading_separator: false
compose:
  label: inventory_hostname ~ '@' ~ zone
groups:
  big-hosts: cores > 3
keyed_groups:
  - {key: zone, prefix: zone, default_value: unknown, parent_group: zones}
  - {key: labels, trailing_separator: false}
  - {key: roles, prefix: role, separator: __}
