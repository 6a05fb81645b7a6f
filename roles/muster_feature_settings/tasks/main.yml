# Each entry point of muster_features has no tasks, only an argument spec.
- import_role: {name: muster_features, tasks_from: features}
- import_role: {name: muster_features, tasks_from: maintenance}

- name: Check the settings of the API's load balancer
  assert:
    that:
      - not (kube_virtual_address and kube_local_balancer | bool)
      - kube_local_balancer | bool or kube_virtual_address is match('([0-9]{1,3}([.][0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F:]+)$')
      - kube_virtual_address not in (kube_hosts + kube_others) | map(attribute='address')
      - kube_wanted_endpoint.endswith(':' ~ kube_balancer_port)
    fail_msg: >-
      Set either kube_virtual_address, to an IP address that no node has and with no prefix length, or
      kube_local_balancer. If kube_control_plane_endpoint is set too, its port must be {{ kube_balancer_port }}.
    quiet: true
  when: kube_has_balancer
