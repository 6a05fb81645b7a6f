# Hosts that include a file with the same item take their turn together. While the cluster works,
# each has a turn of its own; when it is down there is nothing to keep up, and nothing to wait for.
- name: Check the backup, and pull the images that it names
  kube_restore:
    backup: "{{ kube_return.backup }}"
    part: images

- name: Build etcd's old data beside the present
  include_tasks: prepare-etcd.yml
  when: kube_is_control_plane and kube_rollback_etcd | bool

- name: Put the workers' kubelets back
  include_tasks: kubelet.yml
  loop: "{{ [] if kube_is_control_plane else [inventory_hostname if kube_plan.live else 'all'] }}"
  loop_control: {loop_var: kube_turn}

- name: Put the control planes' kubelets back, before any API server
  include_tasks: kubelet.yml
  loop: "{{ [inventory_hostname if kube_plan.live else 'all'] if kube_is_control_plane else [] }}"
  loop_control: {loop_var: kube_turn}

- name: Put the control planes back
  include_tasks: "{{ 'restore-etcd.yml' if kube_rollback_etcd | bool else 'control-plane.yml' }}"
  loop: >-
    {{ [inventory_hostname if kube_plan.live and not kube_rollback_etcd | bool else 'all']
    if kube_is_control_plane else [] }}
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
