# What follows from the settings, from kube_self (the host) and from kube_plan (the run).

kube_host: "{{ kube_self.host }}"
kube_is_control_plane: "{{ inventory_hostname in groups.kube_control_plane }}"
# What is downloaded follows from these two and the settings alone: `muster bundle create` sets them.
kube_release: "{{ kube_plan.version }}"
kube_architecture: "{{ kube_host.architecture }}"
kube_release_url: "{{ kube_download_url }}/{{ kube_release }}/bin/linux/{{ kube_architecture }}"
kube_release_dir: "{{ kube_stage_dir }}/kubernetes/{{ kube_release }}"

# Where each program is in use, or will be.
kube_paths:
  kubeadm: "{{ kube_host.programs.kubeadm.path | default(kube_bin_dir ~ '/kubeadm') }}"
  kubelet: "{{ kube_host.programs.kubelet.path | default(kube_bin_dir ~ '/kubelet') }}"
  kubectl: "{{ kube_host.programs.kubectl.path | default(kube_bin_dir ~ '/kubectl') }}"

# All that is ever downloaded for a node. kube_plan.stage names those that each host lacks.
kube_artifacts:
  kubeadm:
    url: "{{ kube_release_url }}/kubeadm"
    checksum_url: "{{ kube_release_url }}/kubeadm.sha256"
    staged: "{{ kube_release_dir }}/kubeadm"
  kubelet:
    url: "{{ kube_release_url }}/kubelet"
    checksum_url: "{{ kube_release_url }}/kubelet.sha256"
    staged: "{{ kube_release_dir }}/kubelet"
  kubectl:
    url: "{{ kube_release_url }}/kubectl"
    checksum_url: "{{ kube_release_url }}/kubectl.sha256"
    staged: "{{ kube_release_dir }}/kubectl"
  runc:
    url: "{{ runc_download_url }}/v{{ runc_version }}/runc.{{ kube_architecture }}"
    checksum_url: "{{ runc_download_url }}/v{{ runc_version }}/runc.sha256sum"
    staged: "{{ kube_stage_dir }}/runc/v{{ runc_version }}/runc"
  containerd:
    url: "{{ kube_containerd_url }}"
    checksum_url: "{{ kube_containerd_url }}.sha256sum"
    staged: "{{ kube_stage_dir }}/containerd/v{{ containerd_version }}/containerd.tar.gz"
    unpacked: "{{ kube_stage_dir }}/containerd/v{{ containerd_version }}/unpacked"
  cni:
    url: "{{ kube_cni_url }}"
    checksum_url: "{{ kube_cni_url }}.sha256"
    staged: "{{ kube_stage_dir }}/cni/v{{ cni_version }}/cni-plugins.tar.gz"
    unpacked: "{{ kube_stage_dir }}/cni/v{{ cni_version }}/unpacked"
  helm:
    url: "{{ kube_helm_url }}"
    checksum_url: "{{ kube_helm_url }}.sha256sum"
    unpacked: "{{ kube_stage_dir }}/helm/v{{ helm_version }}"
kube_helm_url: "{{ helm_download_url }}/helm-v{{ helm_version }}-linux-{{ kube_architecture }}.tar.gz"
kube_containerd_url: >-
  {{ containerd_download_url }}/v{{ containerd_version }}/containerd-{{
  containerd_version }}-linux-{{ kube_architecture }}.tar.gz
kube_cni_url: >-
  {{ cni_download_url }}/v{{ cni_version }}/cni-plugins-linux-{{
  kube_architecture }}-v{{ cni_version }}.tgz
kube_lacking: "{{ kube_plan.stage[inventory_hostname] }}"
kube_packages: "{{ kube_plan.packages[inventory_hostname] | default([]) }}"
kube_target_kubeadm: >-
  {{ kube_artifacts.kubeadm.staged if 'kubeadm' in kube_lacking + kube_packages else kube_paths.kubeadm }}

# kubeadm allows a static pod five minutes, and muster must not give up sooner.
kube_control_plane_seconds: "{{ [kube_wait_seconds | int, 300] | max }}"
kube_own_repairs: "{{ kube_preflight.repairs[inventory_hostname] | default([]) }}"
# The one repair that waits for its version step; the others come before anything is staged.
kube_dns_repairs: "{{ ['dns-address-taken'] if kube_repair | string is search('all|dns-address-taken') else [] }}"
kube_backup_copies: >-
  {{ kube_backup_dir | default(lookup('env', 'XDG_STATE_HOME') | default('~/.local/state', true) ~ '/muster/backups', true)
  | expanduser | realpath }}

# What a bundle holds for kube_required_programs.
kube_package_artifacts: "{{ ([kube_required_debs] if kube_apt_sources else []) + kube_package_files }}"
kube_required_debs:
  debs: "{{ kube_deb_names.split() }}"
  apt: "{{ kube_apt_sources }}"
kube_deb_names: >-
  {% for program, packages in kube_required_programs.items() %} {{ packages.apt | default(program) }}{% endfor %}
kube_loads_images: "{{ muster_bundle is defined and 'images' not in kube_site_serves }}"
kube_needs_packages: >-
  {{ muster_bundle is defined and 'packages' not in kube_site_serves
  and inventory_hostname in kube_plan.newcomers | default([]) and kube_host.missing | length > 0 }}

kube_has_every_node: >-
  {{ (groups.kube_control_plane + groups.kube_node | default([])) | difference(ansible_play_hosts) | length == 0 }}
kube_leavers: "{{ kube_remove.split(',') | map('trim') | select | list if kube_remove is string else kube_remove }}"
kube_patches_folder: "{{ kube_stage_dir }}/patches"
kube_patching: "{{ {'patches': {'directory': kubeadm_patches_dir}} if kubeadm_patches_dir else {} }}"

# A live cluster's own, or that of the one to be founded.
kube_configuration: >-
  {{ kube_plan.configuration | default(kube_new_configuration | combine(kube_cluster_config, recursive=true)) }}
kube_new_configuration:
  kind: ClusterConfiguration
  kubernetesVersion: "{{ kube_plan.version }}"
  imageRepository: "{{ kube_image_repo | default('registry.k8s.io', true) }}"
  controlPlaneEndpoint: "{{ kube_control_plane_endpoint }}"
  networking:
    podSubnet: "{{ kube_pod_subnet }}"
    serviceSubnet: "{{ kube_service_subnet }}"

kube_registration: >-
  {{ kube_basic_registration | combine({'taints': []} if inventory_hostname in groups.kube_node | default([]) else {}) }}
kube_basic_registration:
  name: "{{ kube_host.node_name }}"
  criSocket: "unix://{{ kube_host.runtime_socket if kube_host.runtime else '/run/containerd/containerd.sock' }}"
  ignorePreflightErrors: "{{ kubeadm_ignore_preflight_errors }}"
  # kubeadm's configuration made this a list in 1.31.
  kubeletExtraArgs: >-
    {{ kube_all_kubelet_args | dict2items(key_name='name') if kube_plan.version is version('v1.31', '>=')
    else kube_all_kubelet_args }}
kube_all_kubelet_args: >-
  {{ dict({'node-ip': kube_node_address}, **dict(kube_kubelet_args | zip(kube_kubelet_args.values() | map('string')))) }}
