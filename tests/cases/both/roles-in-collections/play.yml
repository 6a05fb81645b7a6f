# Roles and playbooks of a collection, by full name and through the collections keyword.
- import_playbook: acme.site.first
- hosts: a
  gather_facts: false
  collections: [acme.site]
  roles:
    - web
  tasks:
    - include_role: {name: acme.site.base}
