- name: Look at the machine
  kube_node_info:
    name: "{{ inventory_hostname }}"
    look_for: "{{ kube_required_programs | list }}"
  register: kube_self

- name: Look at the other control planes, which must be empty
  kube_node_info:
    name: "{{ item }}"
  loop: "{{ groups.kube_control_plane | reject('eq', inventory_hostname) | list }}"
  delegate_to: "{{ item }}"
  register: kube_other_planes

# Workers that have outlived their control planes are left out, since they would stop an installation.
- name: Plan for this machine alone
  set_fact:
    kube_admin: "{{ inventory_hostname }}"
    kube_hosts: ["{{ kube_self.host }}"]
    kube_others: "{{ kube_other_planes.results | map(attribute='host') | list }}"

- import_role: {name: muster_settings}

- import_role: {name: muster_feature_settings}

- import_role: {name: muster_install_plan}

- name: Found the cluster again
  vars:
    folder: /var/lib/muster/backups/rebuild
    endpoint: "{{ kube_cluster_config.controlPlaneEndpoint | default(kube_wanted_endpoint) }}"
    kube_configuration: >-
      {{ {'controlPlaneEndpoint': kube_control_plane_endpoint} | combine(kube_recovery.configuration,
      {'controlPlaneEndpoint': endpoint} if endpoint else {}) }}
  block:
    - import_role: {name: muster_bundle_check}

    - import_role: {name: muster_hooks}
      vars: {kube_hook: before_run}

    - import_role: {name: muster_new_machine}

    - import_role: {name: muster_balancer}
      when: kube_has_balancer

    - name: Copy the backup to the machine
      copy:
        src: "{{ kube_recovery.backup }}/{{ item }}"
        dest: "{{ folder }}/"
        mode: "0600"
        directory_mode: "0700"
      loop: [files.tar.gz, objects.json, etcd.db, record.json]
      diff: false

    - name: Run kubeadm init on its data
      kube_rebuild:
        path: "{{ folder }}"
        init: "{{ init | combine(kube_patching, kube_init_config, recursive=true) }}"
        configuration: "{{ kube_configuration }}"
        images: "{{ kube_release_images.images }}"
      vars:
        init:
          localAPIEndpoint: {advertiseAddress: "{{ kube_node_address }}"}
          nodeRegistration: "{{ kube_registration }}"
          bootstrapTokens: [{ttl: 1m}]

    - name: Remove that copy
      file:
        path: "{{ folder }}"
        state: absent
