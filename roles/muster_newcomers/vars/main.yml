# The first is a control plane's, and any others are workers'.
kube_layouts: "{{ kube_peers.results | default([]) | selectattr('layout', 'defined') | map(attribute='layout') | list }}"
kube_peer: "{{ (kube_layouts if kube_is_control_plane else kube_layouts[1:] + kube_layouts) | first | default({}) }}"
kube_peer_kubelet: "{{ kube_peer.own_kubelet_config[1] if kube_peer.own_kubelet_config | default(none) else kube_plan.joining.kubelet_settings }}"
kube_protected_kernel:
  kernel.keys.root_maxbytes: 25000000
  kernel.keys.root_maxkeys: 1000000
  kernel.panic: 10
  kernel.panic_on_oops: 1
  vm.overcommit_memory: 1
  vm.panic_on_oom: 0
