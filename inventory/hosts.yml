# Copy this folder and name your own machines. These names resolve only inside the lab.
kube_control_plane:
  hosts:
    cp1: {ansible_host: cp1.lab.test}

# A control plane that is listed here too also runs ordinary pods.
kube_node:
  hosts:
    w1: {ansible_host: w1.lab.test}
