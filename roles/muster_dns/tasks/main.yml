- name: Save CoreDNS as it works now
  kube_dns_guard:
    version: "{{ kube_plan.version }}"
    state: saved
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_dns_saved

- name: Make sure of the kube-dns Service, which kubeadm's CoreDNS step needs
  kube_dns_service:
    version: "{{ kube_plan.version }}"
    managed_by: "{{ kube_dns_managed_by }}"
    repair: "{{ kube_repair }}"
    waive: "{{ kube_waive }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
