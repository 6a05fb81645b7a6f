# Judge whether a kubeadm cluster can be upgraded to kube_version. It changes nothing.

- name: Look at the cluster and decide
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  tags: [always]
  vars: {muster_afresh: true, kube_settings_used: [upgrade, site, bundles]}
  roles: [muster_groups, muster_defaults, muster_preflight]
