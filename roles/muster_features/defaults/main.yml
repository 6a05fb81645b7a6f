# The settings of the optional features and of maintenance; meta/argument_specs.yml describes them.
# They are not in muster_defaults, because a site may keep an older copy of that role.

# A highly available API
kube_virtual_address:
kube_local_balancer: false
kube_balancer_port: 16443

# Bundles
kube_dnf_sources: []

# Registries
kube_registries: {}
kube_http_proxy:
kube_no_proxy: []

# The pod network
kube_network_version:
kube_network_url:
kube_network_values: {}

# Hardening
kube_audit_log: false
kube_audit_policy:
  omitStages: [RequestReceived]
  rules:
    - {level: None, nonResourceURLs: [/healthz*, /livez*, /readyz*, /version]}
    - {level: None, resources: [{group: coordination.k8s.io, resources: [leases]}, {group: "", resources: [events]}]}
    # Never more than this for Secrets and tokens, or the log would hold them.
    - {level: Metadata}
kube_encrypt_secrets: false

# Maintenance
kube_kubeconfig_file: "~/.kube/muster-{{ '.' | realpath | basename }}.conf"
kube_kubeconfig_server:
kube_status_file:
kube_backup_keep: 14
kube_backup_schedule:
kube_recover_from:
kube_recover_wipe: []
kube_patch_reboot: if_needed
kube_patch_hold: []
kube_upgrade_runtime: false
kube_etcd_version:
kube_etcd_download_url: https://github.com/etcd-io/etcd/releases/download
