# `muster doc settings` describes every setting.
ansible_user: admin
kube_version: 1.34.3

# For several control planes, their load balancer:
# kube_control_plane_endpoint: balancer.example:6443

# Fields of kubeadm's and the kubelet's own configuration, for a new cluster:
# kube_kubelet_config: {maxPods: 200}

# For `muster bundle create`: the nodes' architectures, and where their packages come from.
# kube_architectures: [amd64, arm64]
# kube_apt_sources:
#   - url: https://mirror.example/debian
#     suite: trixie
#     components: [main]
#     keyring: /usr/share/keyrings/debian-archive-keyring.gpg
