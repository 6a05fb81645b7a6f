# The loops take turns, as muster_upgrade_step explains. What still works has a turn of its own; what
# is down has nothing to keep up, and may need the others to come back, so it shares one.
- name: Check the backup, and pull the images that it names
  kube_restore:
    backup: "{{ kube_return.backup }}"
    part: images

- name: Build etcd's old data beside the present
  include_tasks: prepare-etcd.yml
  when: kube_is_control_plane and kube_rollback_etcd | bool

- name: Put the workers' kubelets back
  include_tasks: kubelet.yml
  loop: "{{ kube_plan.turns.workers | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars:
    muster_phase: &kubelets Put the kubelets back
    muster_turn: &kubelet {nodes: "{{ kube_turn }}", of: "{{ (kube_plan.turns.workers + kube_plan.turns.kubelets) | flatten }}"}

- name: Put the control planes' kubelets back, before any API server
  include_tasks: kubelet.yml
  loop: "{{ kube_plan.turns.kubelets | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars:
    muster_phase: *kubelets
    muster_turn: *kubelet

- name: Put every control plane back at once, with etcd's old data
  include_tasks: restore-etcd.yml
  loop: "{{ kube_plan.turns.with_etcd | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars: {muster_phase: Put the control planes and etcd's data back}

- name: Put back the control planes that are down
  include_tasks: control-plane.yml
  loop: "{{ kube_plan.turns.down_control_planes | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars:
    muster_phase: &planes Put the control planes back
    muster_turn: &plane {nodes: "{{ kube_turn }}", of: "{{ (kube_plan.turns.down_control_planes + kube_plan.turns.control_planes) | flatten }}"}

- name: Put back the others, one at a time
  include_tasks: control-plane.yml
  loop: "{{ kube_plan.turns.control_planes | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars:
    muster_phase: *planes
    muster_turn: *plane

- name: Put back kubeadm's ConfigMaps, kube-proxy and CoreDNS
  kube_restore:
    backup: "{{ kube_return.backup }}"
    part: objects
  when: inventory_hostname == kube_plan.restores_objects

- import_tasks: wait-node.yml

- name: Uncordon the node, if muster cordoned it
  kube_uncordon:
    node: "{{ kube_host.node_name }}"
  delegate_to: "{{ kube_admin }}"
