- hosts: cp-1,lost,nodez
  gather_facts: false
  tasks:
    - ping:
    - block:
        - command: sh -c 'echo hunter2; exit 1'
          no_log: true
      rescue:
        - file: {path: made, mdoe: "0644"}
