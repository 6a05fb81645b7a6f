# What follows from those settings.

# A live cluster is held only to what the inventory mentions. hostvars tells that, as it has no role's defaults.

kube_has_joined: "{{ kube_self.host.membership | default('') == 'joined' }}"

kube_has_balancer: "{{ kube_virtual_address | default('', true) != '' or kube_local_balancer | bool }}"
kube_runs_balancer: "{{ kube_local_balancer | bool or (kube_has_balancer and kube_is_control_plane) }}"
kube_balanced_endpoint: >-
  {{ '127.0.0.1' if kube_local_balancer | bool else '[' ~ kube_virtual_address ~ ']' if ':' in kube_virtual_address
  else kube_virtual_address }}:{{ kube_balancer_port }}
kube_balancer_packages: "{{ ['haproxy'] + (['keepalived'] if kube_virtual_address else []) }}"
kube_balancer_debs: {debs: "{{ kube_balancer_packages }}", apt: "{{ kube_apt_sources }}"}
kube_balancer_rpms: {rpms: "{{ kube_balancer_packages }}", dnf: "{{ kube_dnf_sources }}"}
kube_balancer_bundle_artifacts: >-
  {{ ([kube_balancer_debs] if kube_has_balancer and kube_apt_sources else [])
  + ([kube_balancer_rpms] if kube_has_balancer and kube_dnf_sources else []) }}

# What a bundle holds for kube_required_programs on rpm nodes.
kube_rpm_artifacts: "{{ [kube_required_rpms] if kube_dnf_sources else [] }}"
kube_required_rpms: {rpms: "{{ kube_rpm_names.split() }}", dnf: "{{ kube_dnf_sources }}"}
kube_rpm_names: >-
  {% for program, packages in kube_required_programs.items() %} {{ packages.dnf | default(program) }}{% endfor %}
# Only a site with both kinds of source needs the fact.
kube_takes_rpms: "{{ kube_dnf_sources | length > 0 and (not kube_apt_sources or ansible_facts.pkg_mgr != 'apt') }}"

kube_sets_runtime: "{{ kube_registries | length > 0 or kube_http_proxy is not none }}"

kube_network:
  plugin: "{{ kube_network_plugin }}"
  version: "{{ kube_network_version }}"
  url: "{{ kube_network_url }}"
  values: "{{ kube_network_values }}"
kube_network_ports: {calico: [4789/udp], cilium: [8472/udp, 4240/tcp], flannel: [8472/udp]}
kube_names_network: "{{ kube_network_plugin in kube_network_ports }}"

kube_api_folder: /etc/kubernetes/muster
kube_api_volume: {name: muster, hostPath: "{{ kube_api_folder }}", mountPath: "{{ kube_api_folder }}", readOnly: true}
kube_whole_audit_policy: "{{ {'apiVersion': 'audit.k8s.io/v1', 'kind': 'Policy'} | combine(kube_audit_policy) }}"
kube_audit_part:
  apiServer:
    extraArgs:
      audit-policy-file: "{{ kube_api_folder }}/audit-policy.yaml"
      audit-log-path: /var/log/kubernetes/audit/audit.log
      audit-log-maxage: 30
      audit-log-maxbackup: 10
      audit-log-maxsize: 100
    extraVolumes:
      - "{{ kube_api_volume }}"
      - {name: audit-log, hostPath: /var/log/kubernetes/audit, mountPath: /var/log/kubernetes/audit, pathType: DirectoryOrCreate}
kube_encryption_part:
  apiServer:
    extraArgs: {encryption-provider-config: "{{ kube_api_folder }}/encryption.yaml"}
    extraVolumes: ["{{ kube_api_volume }}"]

# Parts of a ClusterConfiguration. A later one wins.
kube_feature_parts: >-
  {{ ([kube_audit_part] if kube_audit_log | bool else []) + ([kube_encryption_part] if kube_encrypt_secrets | bool else [])
  + ([{'controlPlaneEndpoint': kube_wanted_endpoint}] if kube_wanted_endpoint else []) }}
kube_wanted_endpoint: >-
  {{ hostvars[inventory_hostname].kube_control_plane_endpoint | default(kube_balanced_endpoint if kube_has_balancer else '') }}
kube_named_parts: >-
  {{ ([{'networking': {'podSubnet': kube_pod_subnet} }] if hostvars[inventory_hostname].kube_pod_subnet is defined else [])
  + ([{'networking': {'serviceSubnet': kube_service_subnet} }] if hostvars[inventory_hostname].kube_service_subnet is defined else [])
  + ([{'imageRepository': kube_image_repo}] if kube_image_repo and not kube_preflight.pending | default(false) else []) }}
kube_wanted_settings:
  cluster: "{{ kube_named_parts + kube_feature_parts + [kube_cluster_config] }}"
  kubelet: "{{ kube_kubelet_config }}"
  proxy: "{{ kube_proxy_config }}"

kube_runtime_parts:
  containerd: {version: "{{ containerd_version }}", src: "{{ kube_stage_dir }}/containerd/v{{ containerd_version }}/unpacked/bin"}
  runc: {version: "{{ runc_version }}", src: "{{ kube_stage_dir }}/runc/v{{ runc_version }}/runc"}
  cni: {version: "{{ cni_version }}", src: "{{ kube_stage_dir }}/cni/v{{ cni_version }}/unpacked"}

kube_etcd_release: "v{{ (kube_etcd_version | string).lstrip('v') }}"
kube_etcd_archive: "etcd-{{ kube_etcd_release }}-linux-{{ kube_architecture }}"
kube_etcd_url: "{{ kube_etcd_download_url }}/{{ kube_etcd_release }}/{{ kube_etcd_archive }}.tar.gz"
kube_etcd_download:
  url: "{{ kube_etcd_url }}"
  checksum: "sha256:{{ kube_checksums[kube_etcd_url] | default(kube_etcd_url | dirname ~ '/SHA256SUMS') }}"
kube_etcd_bundle_artifacts: "{{ [kube_etcd_download] if kube_etcd_version else [] }}"
