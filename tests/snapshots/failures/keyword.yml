- hosts: nodes
  tasks:
    - ping:
      wehn: true
