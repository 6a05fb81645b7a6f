# Judge whether a kubeadm cluster can be upgraded to kube_version. It changes nothing.

- name: Look at the cluster and decide
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  any_errors_fatal: true
  strategy: linear
  tags: [always]
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, kube_settings_used: [upgrade, site, bundles]}
  roles: [muster_groups, muster_defaults, muster_features, muster_preflight]
  tasks:
    - import_role: {name: muster_feature_settings}

    - name: Plan what goes with the upgrade
      when: kube_preflight.live
      block:
        - name: Plan the pod network's releases
          include_role: {name: muster_pod_network, tasks_from: plan}
          when: kube_names_network

        - name: Plan the runtime's upgrade
          include_role: {name: muster_runtime_upgrade, tasks_from: announce}
          when: kube_upgrade_runtime | bool

        - import_role: {name: muster_differences}
          vars:
            kube_applies: "{{ ['upgrade.yml'] + (['upgrade-runtime.yml'] if kube_upgrade_runtime | bool else []) }}"
