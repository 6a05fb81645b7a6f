# The ConfigMaps change only after the nodes have taken a setting, so a bad one never stays in them.
# The loops take turns, as muster_upgrade_step explains.
- name: Open the firewall for the API's load balancer
  include_role: {name: muster_firewall}
  vars:
    kube_plan: {founder: null, configuration: "{{ kube_cluster_due.stored.cluster }}"}
  when: kube_balancer_due | default([]) | length > 0

- name: Set up the API's load balancer
  include_role: {name: muster_balancer}
  when: kube_has_balancer

- name: Change the control planes, one at a time
  include_tasks: control-plane.yml
  vars:
    kube_encrypts: false
    muster_turn: &control_plane {nodes: "{{ kube_turn }}", of: "{{ groups.kube_control_plane }}"}
  loop: &alone "{{ [inventory_hostname] if kube_plane_due.changes | default([]) else [] }}"
  loop_control: {loop_var: kube_turn}

- name: Have them encrypt, now that each can read with the key
  include_tasks: control-plane.yml
  vars: {kube_encrypts: true, muster_turn: *control_plane}
  loop: *alone
  loop_control: {loop_var: kube_turn}
  when: kube_encrypt_secrets | bool

- name: Store kubeadm's settings
  kube_cluster_settings:
    wanted: "{{ kube_settings }}"
    part: cluster
    waive: "{{ kube_waive }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true

- name: Write every Secret again, encrypted
  kube_encrypt_secrets:
  delegate_to: "{{ kube_admin }}"
  run_once: true
  when: kube_encrypt_secrets | bool

- name: Change the kubelets and containerd
  include_tasks: node.yml
  loop: "{{ kube_maintenance.turns | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars: {muster_turn: {nodes: "{{ kube_turn }}", of: "{{ kube_maintenance.turns | flatten }}"}}

- import_role: {name: muster_patches}

- name: Store the kubelets' settings, and change kube-proxy a node at a time
  kube_cluster_settings:
    wanted: "{{ kube_settings }}"
    waive: "{{ kube_waive }}"
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
