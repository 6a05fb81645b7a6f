# Found a cluster, or join new machines to a live one. A node that has joined keeps its programs,
# and none of its services is restarted.

- name: Look at the machines and decide
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_afresh: true}
  tags: [always]
  roles: [muster_groups, muster_defaults, muster_inspect, muster_settings, muster_install_plan, muster_bundle_check]

- name: Begin
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_defaults, {role: muster_hooks, kube_hook: before_run, tags: [hooks]}]

- name: Prepare the new machines
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_afresh: true}
  any_errors_fatal: true
  pre_tasks:
    - name: Leave joined nodes alone
      meta: end_host
      when: inventory_hostname not in kube_plan.newcomers
      tags: [always]
  roles:
    - muster_defaults
    - {role: muster_newcomers, tags: [always]}
    - {role: muster_download, tags: [binaries]}
    - {role: muster_os, tags: [os]}
    - {role: muster_push, tags: [binaries]}
    - {role: muster_runtime, tags: [runtime]}
    - {role: muster_kubelet, tags: [kubelet]}
    - {role: muster_images, tags: [images]}
    - {role: muster_patches, tags: [kubeadm]}

- name: Found the cluster
  hosts: kube_control_plane
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_afresh: true}
  any_errors_fatal: true
  roles:
    - muster_defaults
    - {role: muster_init, when: inventory_hostname == kube_plan.founder, tags: [kubeadm]}

- name: Join the other control planes, one at a time
  hosts: kube_control_plane
  serial: 1
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_defaults, {role: muster_join, tags: [kubeadm]}]

- name: Join the workers
  hosts: kube_node:!kube_control_plane
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_defaults, {role: muster_join, tags: [kubeadm]}]

- name: Connect the pods, install the add-ons and verify the cluster
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_afresh: true}
  any_errors_fatal: true
  pre_tasks:
    - name: Give each new node the load balancer that its peers have, if any
      kube_match_peer:
        state: joined
        wait: "{{ kube_wait_seconds }}"
      tags: [kubeadm]
  roles:
    - muster_defaults
    - {role: muster_network, when: kube_plan.bridge, tags: [network]}
    - {role: muster_addons, tags: [addons]}
    - role: muster_verify
      tags: [verify]
      vars:
        kube_verify_version: "{{ kube_plan.version if kube_plan.founder else omit }}"
        kube_verify_network: >-
          {{ kube_plan.has_network or kube_addons | map(attribute='pod_network', default=false) | map('bool') is any }}
    - {role: muster_hooks, kube_hook: after_run, tags: [hooks]}
