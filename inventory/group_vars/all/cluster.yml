# docs/settings.md describes every setting.
ansible_user: admin
kube_version: 1.34.3

# For a new cluster with several control planes, name their load balancer:
# kube_control_plane_endpoint: balancer.lab.test:6443
