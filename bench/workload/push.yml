- hosts: nodes
  gather_facts: false
  tasks:
    - copy: { src: "{{ file }}", dest: /srv/binary, mode: "0755" }
