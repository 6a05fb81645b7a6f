- name: Look for an old unit
  command: "false"
  ignore_errors: true

- name: Upgrade the node
  script: kubeadm
  when: inventory_hostname != 'cp-1'

- name: Show the address
  debug:
    msg: "{{ kubelet_url }}"
