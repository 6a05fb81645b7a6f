- name: Run kubeadm init
  kubeadm_init:
    version: "{{ kube_plan.version }}"
    documents:
      - "{{ init | combine(kube_patching, kube_init_config, recursive=true) }}"
      - "{{ kube_configuration }}"
      - "{{ kubelet_kind | combine(kube_kubelet_config) }}"
      - "{{ proxy_kind | combine(kube_proxy_config) }}"
  vars:
    init:
      kind: InitConfiguration
      localAPIEndpoint: {advertiseAddress: "{{ kube_node_address }}"}
      nodeRegistration: "{{ kube_registration }}"
      # kubeadm insists on making one. Nodes join with tickets of their own.
      bootstrapTokens: [{ttl: 1m}]
    kubelet_kind: {apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration}
    proxy_kind: {apiVersion: kubeproxy.config.k8s.io/v1alpha1, kind: KubeProxyConfiguration}

- name: Wait for the control plane
  kube_wait_api:
    node: "{{ kube_host.node_name }}"
    wait: "{{ kube_wait_seconds }}"
  vars: {muster_step: Wait for the control plane}
