# `muster doc settings` describes every setting.
ansible_user: admin
kube_version: 1.34.3

# For several control planes, a free address on their link, or else your own load balancer:
# kube_virtual_address: 192.0.2.10
# kube_control_plane_endpoint: balancer.example:6443

# The pod network, which cannot be changed later: bridge, calico, cilium or flannel.
# kube_network_plugin: calico

# kube_audit_log: true
# kube_encrypt_secrets: true

# Fields of kubeadm's and the kubelet's own configuration. reconfigure.yml applies them to a live cluster.
# kube_kubelet_config: {maxPods: 200}

# For `muster bundle create`: the nodes' architectures, and where their packages come from.
# kube_architectures: [amd64, arm64]
# kube_apt_sources:
#   - url: https://mirror.example/debian
#     suite: trixie
#     components: [main]
#     keyring: /usr/share/keyrings/debian-archive-keyring.gpg
