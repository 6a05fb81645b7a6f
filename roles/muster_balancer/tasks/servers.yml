- name: Note where each API server listens
  set_fact:
    kube_api_server: "{{ kube_host.api_address | default(address ~ ':' ~ own.localAPIEndpoint.bindPort | default(6443), true) }}"
  vars:
    address: "{{ '[' ~ kube_node_address ~ ']' if ':' in kube_node_address | string else kube_node_address }}"
    own: "{{ kube_init_config if inventory_hostname == kube_plan.founder | default('') else kube_join_config.controlPlane | default({}) }}"
  when: kube_is_control_plane and kube_self.host is defined
