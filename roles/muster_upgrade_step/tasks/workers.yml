- import_role: {name: muster_kubeadm_upgrade}
  tags: [kubeadm]

- import_role: {name: muster_kubelet_upgrade}
  tags: [kubelet]
