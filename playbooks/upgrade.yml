# Upgrade a kubeadm cluster to kube_version. Each step does what the cluster still needs at that
# moment, so after any failure, mend the cause and run it again.

- name: Look at the cluster and decide
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [always]
  roles: [muster_defaults, muster_inspect, muster_upgrade_plan]

- name: Stage programs and images while everything still runs
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - muster_defaults
    - {role: muster_download, when: kube_plan.pending, tags: [binaries]}
    - {role: muster_push, when: kube_plan.pending, tags: [binaries]}
    - {role: muster_images, when: kube_plan.pending, tags: [images]}

- name: Upgrade the control planes, one at a time
  hosts: kube_control_plane
  serial: 1
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - muster_defaults
    - {role: muster_dns, when: kube_plan.pending, tags: [dns]}
    - {role: muster_kubeadm_upgrade, tags: [kubeadm]}

- name: Upgrade their kubelets, now that every API server is new
  hosts: kube_control_plane
  serial: 1
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles: [muster_defaults, {role: muster_kubelet_upgrade, tags: [kubelet]}]

- name: Upgrade the workers
  hosts: kube_node:!kube_control_plane
  # A play's keywords see the inventory's variables only through a host.
  serial: "{{ hostvars[groups.kube_control_plane[0]].kube_upgrade_batch | default(1) }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - muster_defaults
    - {role: muster_kubeadm_upgrade, tags: [kubeadm]}
    - {role: muster_kubelet_upgrade, tags: [kubelet]}

- name: Verify the cluster
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - muster_defaults
    - role: muster_verify
      tags: [verify]
      vars:
        kube_verify_version: "{{ kube_plan.version }}"
        kube_verify_network: true
