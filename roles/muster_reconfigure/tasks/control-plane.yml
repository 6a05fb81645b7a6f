- name: Change the control plane, or put it back
  kube_control_plane_settings:
    wanted: "{{ kube_settings }}"
    stored: "{{ kube_cluster_due.stored }}"
    patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
    more_patches: "patches: {{ kubeadm_patches | to_json }}"
    files: "{{ kube_shared.files | default({}) }}"
    encrypts: "{{ kube_encrypts }}"
    steady: "{{ kube_steady_seconds }}"
    wait: "{{ kube_control_plane_seconds }}"
  no_log: true
  failed_when: false
  register: kube_plane_changed

# no_log hides the whole result, but the module keeps the key out of its message.
- name: Say why it failed
  fail:
    msg: "{{ kube_plane_changed.msg }}"
  when: kube_plane_changed.msg is defined

- name: Wait for a steady control plane
  kube_wait_api:
    node: "{{ kube_host.node_name }}"
    wait: "{{ kube_control_plane_seconds }}"
