- name: Put the old programs into use
  kube_activate:
    src: "{{ kube_stage_dir }}/kubernetes/{{ item.value }}/{{ item.key }}"
    dest: "{{ kube_paths[item.key] }}"
    version: "{{ item.value }}"
    keep_in: "{{ kube_stage_dir }}/kubernetes"
  loop: "{{ kube_return.programs | dict2items }}"
  loop_control:
    label: "{{ item.key }} {{ item.value }}"

- name: Put back the kubelet's configuration, and restart it
  kube_restore:
    backup: "{{ kube_return.backup }}"
    part: kubelet
  register: kube_restarted

- import_tasks: wait-node.yml
  when: kube_works and kube_restarted is changed

- name: Wait for a steady control plane
  kube_wait_api:
    node: "{{ kube_host.node_name }}"
    steady: "{{ kube_steady_seconds }}"
    wait: "{{ kube_control_plane_seconds }}"
  when: kube_works and kube_restarted is changed and kube_is_control_plane
