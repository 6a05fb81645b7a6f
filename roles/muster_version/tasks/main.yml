# The pod network is not in muster_upgrade_step, since a site's older copy of that would leave it behind.
- name: Move the pod network, if it does not support {{ kube_step.version }}
  include_role: {name: muster_pod_network, apply: {tags: [network, kubeadm]}}
  vars:
    kube_before_step: "{{ kube_step.version }}"
    muster_phase: "Move the pod network before {{ kube_step.version }}"
  when: kube_pod_network is defined
  tags: [network, kubeadm]

- name: Upgrade Kubernetes
  include_role: {name: muster_upgrade_step}
  tags: [always]
