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
    url: "{{ kube_kubeadm_url }}"
    checksum_url: "{{ kube_kubeadm_url.split('?')[0] }}.sha256"
    staged: "{{ kube_release_dir }}/kubeadm"
  kubelet:
    url: "{{ kube_kubelet_url }}"
    checksum_url: "{{ kube_kubelet_url.split('?')[0] }}.sha256"
    staged: "{{ kube_release_dir }}/kubelet"
  kubectl:
    url: "{{ kube_kubectl_url }}"
    checksum_url: "{{ kube_kubectl_url.split('?')[0] }}.sha256"
    staged: "{{ kube_release_dir }}/kubectl"
  runc:
    url: "{{ kube_runc_url if 'runc' in kube_wanted else '' }}"
    checksum_url: "{{ kube_runc_url.split('?')[0] | dirname ~ '/runc.sha256sum' if 'runc' in kube_wanted else '' }}"
    staged: "{{ kube_stage_dir }}/runc/v{{ runc_version }}/runc"
  containerd:
    url: "{{ kube_containerd_url if 'containerd' in kube_wanted else '' }}"
    checksum_url: "{{ kube_containerd_url.split('?')[0] ~ '.sha256sum' if 'containerd' in kube_wanted else '' }}"
    staged: "{{ kube_stage_dir }}/containerd/v{{ containerd_version }}/containerd.tar.gz"
    unpacked: "{{ kube_stage_dir }}/containerd/v{{ containerd_version }}/unpacked"
  cni:
    url: "{{ kube_cni_url if 'cni' in kube_wanted else '' }}"
    checksum_url: "{{ kube_cni_url.split('?')[0] ~ '.sha256' if 'cni' in kube_wanted else '' }}"
    staged: "{{ kube_stage_dir }}/cni/v{{ cni_version }}/cni-plugins.tar.gz"
    unpacked: "{{ kube_stage_dir }}/cni/v{{ cni_version }}/unpacked"
  helm:
    url: "{{ kube_helm_url if 'helm' in kube_wanted else '' }}"
    checksum_url: "{{ kube_helm_url.split('?')[0] ~ '.sha256sum' if 'helm' in kube_wanted else '' }}"
    unpacked: "{{ kube_stage_dir }}/helm/v{{ helm_version }}"
# Only these entries get their URLs: in a kubespray inventory, the others may use variables that only
# kubespray has. `muster bundle create` sets it.
kube_wanted: "{{ kube_lacking | default([]) + (['helm'] if kube_addons | selectattr('chart', 'defined') | list else []) }}"

# kubespray's URLs spell kube_version, which a step on the way or a live cluster may differ from.
kube_own_urls: "{{ kube_wanted if kube_download_url == 'https://dl.k8s.io/release' else [] }}"
kube_version_pattern: "(?<![0-9.]){{ (kube_version | string).lstrip('v') | regex_escape }}(?![0-9])"
kube_kubeadm_url: >-
  {{ kubeadm_download_url | regex_replace(kube_version_pattern, kube_release.lstrip('v'))
  if 'kubeadm' in kube_own_urls and kubeadm_download_url else kube_release_url ~ '/kubeadm' }}
kube_kubelet_url: >-
  {{ kubelet_download_url | regex_replace(kube_version_pattern, kube_release.lstrip('v'))
  if 'kubelet' in kube_own_urls and kubelet_download_url else kube_release_url ~ '/kubelet' }}
kube_kubectl_url: >-
  {{ kubectl_download_url | regex_replace(kube_version_pattern, kube_release.lstrip('v'))
  if 'kubectl' in kube_own_urls and kubectl_download_url else kube_release_url ~ '/kubectl' }}

# Each setting is the base of a release site or, as in kubespray, the file's own URL.
kube_archive_pattern: '[.](tar[.]gz|tgz)([?]|$)'
kube_helm_url: >-
  {{ helm_download_url if helm_download_url is search(kube_archive_pattern) else
  '%s/helm-v%s-linux-%s.tar.gz' | format(helm_download_url, helm_version, kube_architecture) }}
kube_containerd_url: >-
  {{ containerd_download_url if containerd_download_url is search(kube_archive_pattern) else
  '%s/v%s/containerd-%s%s-linux-%s.tar.gz' | format(containerd_download_url, containerd_version,
  'static-' if containerd_static_binary | bool else '', containerd_version, kube_architecture) }}
kube_cni_url: >-
  {{ cni_download_url if cni_download_url is search(kube_archive_pattern) else
  '%s/v%s/cni-plugins-linux-%s-v%s.tgz' | format(cni_download_url, cni_version, kube_architecture, cni_version) }}
kube_runc_url: >-
  {{ runc_download_url if runc_download_url is search('/runc[^/]*[.](amd64|arm(64|el|hf)?|ppc64le|s390x|riscv64)([?]|$)')
  else '%s/v%s/runc.%s' | format(runc_download_url, runc_version, kube_architecture) }}

# Every version that has been a default, newest first. Add to these and take nothing out: a bundle
# that an earlier muster made holds that muster's.
kube_past_defaults:
  containerd: [2.3.4, 1.7.31]
  runc: [1.5.1, 1.4.2]
  helm: [4.2.4, 3.19.0]
kube_default_versions:
  containerd: "{{ kube_past_defaults.containerd | select('in', kube_bundled.containerd) | first | default(kube_past_defaults.containerd[0]) }}"
  runc: "{{ kube_past_defaults.runc | select('in', kube_bundled.runc) | first | default(kube_past_defaults.runc[0]) }}"
  helm: "{{ kube_past_defaults.helm | select('in', kube_bundled.helm) | first | default(kube_past_defaults.helm[0]) }}"
kube_bundled:
  containerd: "{{ muster_bundle_files | default([]) | join(' ') | regex_findall('/containerd-(?:static-)?([0-9.]+)-linux-') }}"
  runc: "{{ muster_bundle_files | default([]) | join(' ') | regex_findall('/v([0-9.]+)/runc[.]') }}"
  helm: "{{ muster_bundle_files | default([]) | join(' ') | regex_findall('/helm-v([0-9.]+)-linux-') }}"
# containerd 2's usual archive is linked against glibc 2.34. `muster bundle create` sees no node.
kube_glibc_is_too_old: >-
  {{ kube_self.host.glibc is defined and containerd_version | string is version('2', '>=')
  and kube_self.host.glibc | default('0', true) | string is version('2.34', '<') }}

kube_lacking: "{{ kube_plan.stage[inventory_hostname] }}"
kube_packages: "{{ kube_plan.packages[inventory_hostname] }}"
kube_target_kubeadm: >-
  {{ kube_artifacts.kubeadm.staged if 'kubeadm' in kube_lacking + kube_packages else kube_paths.kubeadm }}

# kubeadm allows a static pod five minutes, and muster must not give up sooner.
kube_control_plane_seconds: "{{ [kube_wait_seconds | int, 300] | max }}"
kube_own_repairs: "{{ kube_preflight.repairs[inventory_hostname] | default([]) }}"
# The one repair that waits for its version step; the others come before anything is staged.
kube_dns_repairs: "{{ kube_preflight.step_repairs }}"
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
  and inventory_hostname in kube_plan.newcomers and kube_host.missing | length > 0 }}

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

# Not from kube_configuration, which may itself use the node's address.
kube_service_families: >-
  {{ (kube_plan.configuration.networking.serviceSubnet | default(kube_service_subnet)).split(',')
  | map('regex_search', ':') | map('ternary', 6, 4) | list }}
kube_is_dual_stack: >-
  {{ ',' in kube_configuration.networking.podSubnet | default('') ~ kube_configuration.networking.serviceSubnet | default('') }}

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
  {{ dict({'node-ip': [kube_node_address, kube_is_dual_stack and kube_node_second_address] | select | join(',')},
  **dict(kube_kubelet_args | zip(kube_kubelet_args.values() | map('string')))) }}
