# Leaves kube_pod_network, with the moves of this run.
- name: Read which pod network muster has installed
  kube_network_record:
  delegate_to: "{{ kube_admin }}"
  run_once: true
  when: not kube_plan.founder | default(none)
  register: kube_network_now

- name: Choose the pod network's releases
  kube_network_plan:
    network: "{{ kube_network }}"
    installed: "{{ kube_network_now.installed | default(omit, true) }}"
    # Only install.yml gives a cluster its first network.
    has_network: >-
      {{ kube_refreshes_network is not defined or kube_network_now.has_daemon_set | default(false)
      or (kube_hosts + kube_others) | selectattr('membership', 'eq', 'joined') | map(attribute='network_configs') is any }}
    version: "{{ configuration.kubernetesVersion }}"
    steps: "{{ kube_preflight.steps | default([]) }}"
    pod_subnets: "{{ configuration.networking.podSubnet | default('') }}"
    refresh: "{{ kube_refreshes_network | default(false) }}"
  vars:
    configuration: "{{ kube_configuration if kube_plan is defined else kube_cluster_due.stored.cluster }}"
  run_once: true
  register: kube_pod_network
