# Found a cluster, or join new machines to a live one. A node that has joined keeps its programs,
# and none of its services is restarted.

- name: Look at the machines and decide
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  tags: [always]
  roles:
    - muster_groups
    - muster_defaults
    - muster_features
    - muster_inspect
    - muster_settings
    - muster_feature_settings
    - muster_install_plan
    - muster_bundle_check
  tasks:
    - import_role: {name: muster_install_review}

    - name: Plan the pod network
      include_role: {name: muster_pod_network, tasks_from: plan}
      vars: {kube_refreshes_network: true}
      when: kube_names_network

    # The subnets and the endpoint cannot be changed afterwards.
    - name: Ask
      kube_confirm:
        question: Found this cluster?
        unattended: true
      when: kube_plan.founder is not none and not kube_assume_yes | bool

- name: Begin
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_defaults, {role: muster_hooks, kube_hook: before_run, tags: [hooks]}]

- name: Prepare the new machines
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  pre_tasks:
    - name: Leave joined nodes alone
      meta: end_host
      when: inventory_hostname not in kube_plan.newcomers
      tags: [always]
  roles:
    - muster_defaults
    - muster_features
    - muster_new_machine
    - {role: muster_api_files, tags: [kubeadm]}

- name: Give the API its load balancer, and tell it of new control planes
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_defaults, muster_features]
  tasks:
    - name: Set up the load balancer
      include_role: {name: muster_balancer, apply: {tags: [kubeadm]}}
      # A live cluster that has none gets it from reconfigure.yml, which also moves the nodes to it.
      when: kube_has_balancer and (kube_plan.founder or kube_configuration.controlPlaneEndpoint | default('') == kube_wanted_endpoint)
      tags: [kubeadm]

- name: Found the cluster
  hosts: kube_control_plane
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_defaults, muster_features]
  tasks:
    - name: Found it on the first control plane
      when: inventory_hostname == kube_plan.founder
      tags: [kubeadm]
      block:
        - name: Merge the features into kubeadm's settings
          kube_merge_configuration:
            base: "{{ kube_configuration }}"
            parts: "{{ kube_feature_parts + [kube_cluster_config] }}"
          register: kube_merged

        - import_role: {name: muster_init}
          vars: {kube_configuration: "{{ kube_merged.configuration }}"}

        - name: Note that every Secret is encrypted
          kube_encrypt_secrets:
          when: kube_encrypt_secrets | bool and not ansible_check_mode

- name: Join the other control planes, one at a time
  hosts: kube_control_plane
  serial: 1
  become: true
  gather_facts: false
  strategy: linear
  vars:
    muster_afresh: true
    muster_phase: Join the control planes
    muster_turn: {nodes: "{{ inventory_hostname }}", of: "{{ kube_plan.newcomers }}"}
  any_errors_fatal: true
  roles: [muster_defaults, {role: muster_join, tags: [kubeadm]}]

- name: Join the workers
  hosts: kube_node:!kube_control_plane
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  roles: [muster_defaults, {role: muster_join, tags: [kubeadm]}]

- name: Connect the pods, install the add-ons and verify the cluster
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  pre_tasks:
    - name: Give each new node the load balancer that its peers have, if any
      kube_match_peer:
        state: joined
        wait: "{{ kube_wait_seconds }}"
      tags: [kubeadm]
  roles: [muster_defaults, muster_features]
  tasks:
    - import_role: {name: muster_network}
      when: kube_plan.bridge
      tags: [network]

    - name: Install Calico, Cilium or Flannel
      include_role: {name: muster_pod_network, apply: {tags: [network]}}
      when: kube_names_network and not ansible_check_mode
      tags: [network]

    - import_role: {name: muster_addons}
      tags: [addons]

    - import_role: {name: muster_verify}
      tags: [verify]
      vars:
        kube_verify_version: "{{ kube_plan.version if kube_plan.founder else omit }}"
        kube_verify_network: >-
          {{ kube_plan.has_network or kube_names_network
          or kube_addons | map(attribute='pod_network', default=false) | map('bool') is any }}

    - import_role: {name: muster_hooks}
      vars: {kube_hook: after_run}
      tags: [hooks]

    - name: End with what is left to do, and a kubeconfig
      when: not (ansible_check_mode and kube_plan.founder)
      block:
        - import_role: {name: muster_differences}
          vars: {kube_applies: [install.yml, upgrade.yml]}
          tags: [differences]

        - import_role: {name: muster_kubeconfig}
          vars: {kube_kubeconfig_is_optional: true}
          tags: [kubeconfig]
