- hosts: web
  tasks:
    - name: Before
      ping:
    - include_role: {name: proxy}
