- name: Make sure of the kube-dns Service, which kubeadm's CoreDNS step needs
  kube_dns_service:
    managed_by: "{{ kube_dns_managed_by }}"
