- name: Open the firewall, if one runs
  kube_firewall:
    ports: "{{ ['10250/tcp'] + (of_control_plane if kube_is_control_plane else []) + kube_network_ports[kube_network_plugin] | default([]) + more }}"
    pod_subnets: "{{ (kube_configuration.networking.podSubnet | default('')).split(',') | map('trim') | select | list }}"
    address: "{{ kube_node_address }}"
  vars:
    more: "{{ [kube_firewall_ports | default([], true)] | flatten | join(',') | split(',') | map('trim') | select | list }}"
    own: "{{ kube_init_config if inventory_hostname == kube_plan.founder else kube_join_config.controlPlane | default({}) }}"
    of_control_plane: >-
      {{ [(kube_host.api_address | default('', true)).split(':')[-1] | default(own.localAPIEndpoint.bindPort | default(6443), true) ~ '/tcp']
      + ([] if kube_configuration.etcd.external | default(none) else ['2379-2380/tcp'])
      + ([kube_balancer_port ~ '/tcp', 'vrrp'] if kube_virtual_address | default('') else []) }}
  when: kube_open_firewall | default(true) | bool
