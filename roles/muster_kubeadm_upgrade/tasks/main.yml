- name: Put the new kubeadm into use
  kube_activate:
    src: "{{ kube_artifacts.kubeadm.staged }}"
    dest: "{{ kube_paths.kubeadm }}"
    version: "{{ kube_plan.version }}"
    keep_in: "{{ kube_release_dir | dirname }}"
  when: "'kubeadm' in kube_lacking"

- name: Run kubeadm upgrade
  kubeadm_upgrade:
    version: "{{ kube_plan.version }}"
    ignore_preflight_errors: "{{ kubeadm_ignore_preflight_errors }}"
    dns_managed_by: "{{ kube_dns_managed_by }}"
    image_repository: "{{ kube_image_repo | default(omit, true) }}"
    patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
  register: kube_upgraded

- name: Wait for a steady control plane
  kube_wait_api:
    node: "{{ kube_host.node_name }}"
    version: "{{ kube_plan.version }}"
    steady: "{{ kube_steady_seconds if kube_upgraded is changed else 0 }}"
    wait: "{{ kube_wait_seconds }}"
  when: kube_is_control_plane
