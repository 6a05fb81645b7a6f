- name: Decide whether to found a cluster or to join one
  kube_install_plan:
    version: "{{ kube_version }}"
    hosts: "{{ kube_hosts }}"
    others: "{{ kube_others }}"
    control_planes: "{{ groups.kube_control_plane }}"
    network: "{{ kube_network_plugin }}"
    endpoint: >-
      {{ kube_cluster_config.controlPlaneEndpoint | default(kube_wanted_endpoint | default(kube_control_plane_endpoint, true)) }}
    local_balancer: "{{ kube_local_balancer | default(false) }}"
    ignore_preflight_errors: "{{ kubeadm_ignore_preflight_errors }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_plan

- name: Let the founder speak for a new cluster
  set_fact:
    kube_admin: "{{ kube_plan.founder }}"
  when: kube_plan.founder is not none
  run_once: true

- name: Check that the bridge network can serve the pod subnet
  assert:
    that: kube_configuration.networking.podSubnet | default('') is match('[0-9.]+/[0-9]+$')
    fail_msg: The bridge network needs one IPv4 pod subnet. Set kube_pod_subnet, or kube_network_plugin to `none`.
    quiet: true
  when: kube_plan.bridge
  run_once: true

- name: Take each new machine's address from `ip`, where the cluster's own came from that
  set_fact:
    kube_node_address: "{{ ip }}"
  when:
    - inventory_hostname in kube_plan.newcomers and ip is defined and kube_plan.joining is defined
    - hostvars[kube_admin].ip | default('') == kube_plan.joining.address
    - kube_node_address == kube_host.address

- name: Check that each new machine has an address
  assert:
    that: kube_node_address | default('', true) | length > 0
    fail_msg: This machine has no default route to take its address from. Set kube_node_address.
    quiet: true
  when: inventory_hostname in kube_plan.newcomers
  any_errors_fatal: true
