- name: Look at each machine again
  kube_node_info:
    name: "{{ inventory_hostname }}"
  register: kube_self

- name: Wait for the API, and find an endpoint that works
  kube_find_endpoint:
    wait: "{{ kube_control_plane_seconds }}"
  <<: &on_the_keeper
    delegate_to: "{{ kube_recovery.keeper }}"
    run_once: true
  register: kube_found

- name: Point each node there, if its server is gone
  kube_kubelet_settings:
    wanted: &endpoint
      cluster: [{controlPlaneEndpoint: "{{ kube_found.endpoint }}"}]
    only_from_dead_servers: true
    wait: "{{ kube_wait_seconds }}"
  when: kube_has_joined

- name: Restart the kubelets that knew newer data
  systemd_service:
    name: kubelet
    state: restarted
  when: kube_has_joined and kube_recovery.way == 'rebuild' and inventory_hostname != kube_recovery.keeper

- name: Point kube-proxy and new nodes there
  kube_cluster_settings:
    wanted: *endpoint
    restarts_proxy_at_once: true
  <<: *on_the_keeper
  when: kube_found.moves

- name: Take the lost machines out of etcd and the cluster
  kube_forget_nodes:
    hosts: "{{ ansible_play_hosts | map('extract', hostvars, ['kube_self', 'host']) | list }}"
    members: "{{ kube_recovery.lost_members }}"
    other_workers: "{{ kube_recovery.way == 'rebuild' and kube_has_every_node }}"
  <<: *on_the_keeper
