- import_role: {name: muster_verify}
  vars:
    kube_verify_version: "{{ omit }}"
    kube_verify_network: true
    kube_plan: {}
  when: kube_maintenance.pending
  tags: [verify]
