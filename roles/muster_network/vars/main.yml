kube_own_subnet: "{{ (kube_cluster.nodes | selectattr('name', 'eq', kube_host.node_name) | first).pod_subnet }}"
