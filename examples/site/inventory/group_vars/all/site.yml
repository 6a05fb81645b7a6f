# Your own roles and tasks, at: before_run, after_run, before_drain, after_drain,
# before_node_upgrade and after_node_upgrade.
kube_hooks:
  before_drain:
    - role: site_notify

# Manifests and Helm charts, installed and upgraded with the cluster, in this order.
kube_addons: []
#  - name: dns-cache
#    manifest: manifests/dns-cache.yaml.j2
#  - name: metrics
#    chart: metrics-server
#    repo: https://charts.example
#    version: 3.13.0
#    namespace: kube-system
#    values: {replicas: 2}
