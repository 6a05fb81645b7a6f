- name: Check nodes, control planes and add-ons
  kube_verify:
    nodes: "{{ kube_hosts | selectattr('name', 'in', ansible_play_hosts) | map(attribute='node_name') | list }}"
    version: "{{ kube_verify_version }}"
    network: "{{ kube_verify_network }}"
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_verified
  vars: {muster_step: "Check nodes, control planes and add-ons"}

- import_tasks: traffic.yml
  when: kube_verify_network | bool and kube_verify_traffic | default(true) | bool and not ansible_check_mode
  vars: {muster_step: Try DNS and the traffic between pods}

- name: Show the cluster
  debug:
    msg: "{{ kube_verified.summary.splitlines() }}"
  run_once: true
  when: kube_verified is not skipped
  vars: {muster_summary: {Nodes: "{{ kube_verified.brief }}"}}
