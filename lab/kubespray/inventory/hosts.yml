all:
  vars:
    ansible_user: root
  hosts:
    cp1: {ansible_host: cp1.lab.test}
    w1: {ansible_host: w1.lab.test}
  children:
    kube_control_plane: {hosts: {cp1: }}
    etcd: {hosts: {cp1: }}
    kube_node: {hosts: {w1: }}
