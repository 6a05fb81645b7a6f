- name: Upgrade the nodes
  hosts: nodes
  gather_facts: false
  tasks:
    - debug:
        msg: |
          Plan:
            1.33.4 -> 1.34.3
      run_once: true
    - include_role: {name: kubelet}
