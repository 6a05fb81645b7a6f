all:
  vars:
    ansible_user: root
    ansible_host: "{{ inventory_hostname }}.lab.test"
  children:
    kube_control_plane: {hosts: {cp1: }}
    etcd: {hosts: {cp1: }}
    kube_node: {hosts: {w1: }}
