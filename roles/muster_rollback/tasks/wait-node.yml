- name: Wait for the node to be Ready with its old kubelet
  kube_wait_node:
    node: "{{ kube_host.node_name }}"
    version: "{{ kube_return.kubelet }}"
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
