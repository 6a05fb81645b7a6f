# Hosts that include a file with the same item take their turn together. What still works has a turn
# of its own; what is down has nothing to keep up, and may need the others to come back.
- name: Check the backup, and pull the images that it names
  kube_restore:
    backup: "{{ kube_return.backup }}"
    part: images

- name: Build etcd's old data beside the present
  include_tasks: prepare-etcd.yml
  when: kube_is_control_plane and kube_rollback_etcd | bool

- name: Put the workers' kubelets back
  include_tasks: kubelet.yml
  loop: "{{ [] if kube_is_control_plane else [kube_own_turn] }}"
  loop_control: {loop_var: kube_turn}

- name: Put the control planes' kubelets back, before any API server
  include_tasks: kubelet.yml
  loop: "{{ [kube_own_turn] if kube_is_control_plane else [] }}"
  loop_control: {loop_var: kube_turn}

- name: Put every control plane back at once, with etcd's old data
  include_tasks: restore-etcd.yml
  when: kube_is_control_plane and kube_rollback_etcd | bool

- name: Put back the control planes that are down
  include_tasks: control-plane.yml
  when: kube_is_control_plane and not kube_works and not kube_rollback_etcd | bool

- name: Put back the others, one at a time
  include_tasks: control-plane.yml
  loop: "{{ [inventory_hostname] if kube_is_control_plane and kube_works and not kube_rollback_etcd | bool else [] }}"
  loop_control: {loop_var: kube_turn}

- name: Put back kubeadm's ConfigMaps, kube-proxy and CoreDNS
  kube_restore:
    backup: "{{ kube_return.backup }}"
    part: objects
  when: inventory_hostname == groups.kube_control_plane | select('in', kube_plan.returns) | first

- import_tasks: wait-node.yml

- name: Uncordon the node, if muster cordoned it
  kube_uncordon:
    node: "{{ kube_host.node_name }}"
  delegate_to: "{{ kube_admin }}"
