- name: Take up the plan for {{ kube_step.version }}
  set_fact:
    kube_plan: "{{ kube_step }}"
  run_once: true
  tags: [always]

- import_role: {name: muster_download}
  tags: [binaries]
  vars: {muster_step: &binaries "Download, copy and try the binaries"}

- import_role: {name: muster_push}
  tags: [binaries]
  vars: {muster_step: *binaries}

- name: Download the packages
  kube_package:
    path: "{{ kube_paths[item] }}"
    version: "{{ kube_plan.version }}"
    folders: "{{ kube_release_dir | dirname }}"
    state: staged
  loop: "{{ kube_packages }}"
  tags: [binaries]
  vars: {muster_step: *binaries}

- name: Try the node's flags and the feature gates on the new kubelet
  kube_rehearse:
    kubelet: "{{ kube_artifacts.kubelet.staged }}"
    version: "{{ kube_plan.version }}"
    feature_gates: "{{ kube_preflight.feature_gates }}"
    waive: "{{ kube_waive }}"
  when: "'kubelet' in kube_lacking + kube_packages"
  tags: [binaries]
  vars: {muster_step: *binaries}

- import_role: {name: muster_images}
  tags: [images]
  vars: {muster_step: &images Fetch and try the images}

- name: Try the control plane's settings and patches on the new kubeadm, and its flags on the new programs
  kube_rehearse_control_plane:
    kubeadm: "{{ kube_target_kubeadm }}"
    version: "{{ kube_plan.version }}"
    configuration: "{{ kube_configuration }}"
    repository: "{{ kube_image_repo | default(omit, true) }}"
    patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
    waive: "{{ kube_waive }}"
  when: inventory_hostname in kube_plan.control_planes
  tags: [images]
  vars: {muster_step: *images}
