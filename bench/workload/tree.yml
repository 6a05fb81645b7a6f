- hosts: all
  gather_facts: false
  tasks:
    - copy: { src: "{{ tree }}/", dest: /srv/tree }
