# All that an empty machine needs before kubeadm runs on it.
- {import_role: {name: muster_newcomers}, tags: [always]}
- {import_role: {name: muster_download}, tags: [binaries]}
- {import_role: {name: muster_os}, tags: [os]}
- {import_role: {name: muster_push}, tags: [binaries]}
- {import_role: {name: muster_runtime}, tags: [runtime]}
- {import_role: {name: muster_registries}, when: kube_sets_runtime and not ansible_check_mode, tags: [runtime]}
- {import_role: {name: muster_kubelet}, tags: [kubelet]}
- {import_role: {name: muster_images}, tags: [images]}
- {import_role: {name: muster_patches}, tags: [kubeadm]}
