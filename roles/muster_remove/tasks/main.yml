- name: Look for the node in the cluster
  kube_cluster_info:
  delegate_to: "{{ kube_admin }}"
  register: kube_cluster

- name: Move its pods away
  when: kube_self.host is defined and kube_leaving_node in kube_cluster.nodes | map(attribute='name')
  block:
    - import_role: {name: muster_hooks}
      vars: {kube_hook: before_drain}

    - name: Drain the node
      kube_drain:
        node: "{{ kube_leaving_node }}"
        waive: "{{ kube_waive }}"
        wait: "{{ kube_drain_seconds }}"
        pod_selector: "{{ kube_drain_pod_selector | default(omit, true) }}"
        grace_period: "{{ omit if kube_drain_grace_seconds | default(none) is none else kube_drain_grace_seconds }}"
      delegate_to: "{{ kube_admin }}"
      vars: {muster_step: Drain the node}

    - import_role: {name: muster_hooks}
      vars: {kube_hook: after_drain}

    - name: Stop the kubelet, which would register the node again
      systemd_service:
        name: kubelet
        state: stopped

# Before the reset, which destroys the certificate that has the node's name.
- name: Take it out of etcd and the cluster
  kube_remove_nodes:
    nodes: ["{{ kube_leaving_node }}"]
  delegate_to: "{{ kube_admin }}"
