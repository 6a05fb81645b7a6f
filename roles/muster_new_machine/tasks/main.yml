# All that an empty machine needs before kubeadm runs on it.
- import_role: {name: muster_newcomers}
  vars: {muster_step: Check the new machines}
  tags: [always]

- import_role: {name: muster_download}
  vars: {muster_step: Download the binaries}
  tags: [binaries]

- import_role: {name: muster_rpms}
  when: kube_dnf_sources | length > 0 and kube_needs_packages and not ansible_check_mode
  tags: [os]

- import_role: {name: muster_os}
  vars: {muster_step: Prepare the operating system}
  tags: [os]

- import_role: {name: muster_push}
  vars: {muster_step: Copy the binaries to the nodes}
  tags: [binaries]

- import_role: {name: muster_runtime}
  vars: {muster_step: Set up containerd}
  tags: [runtime]

- import_role: {name: muster_registries}
  when: kube_sets_runtime and not ansible_check_mode
  tags: [runtime]

- import_role: {name: muster_kubelet}
  vars: {muster_step: Set up the kubelet}
  tags: [kubelet]

- import_role: {name: muster_images}
  vars: {muster_step: Pull or load the images}
  tags: [images]

- import_role: {name: muster_patches}
  tags: [kubeadm]
