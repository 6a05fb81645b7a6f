# Name your own machines. Each needs SSH, root or sudo, and systemd.
kube_control_plane:
  hosts:
    cp1: {ansible_host: cp1.example}

# A control plane that is listed here too also runs ordinary pods.
kube_node:
  hosts:
    w1: {ansible_host: w1.example}
