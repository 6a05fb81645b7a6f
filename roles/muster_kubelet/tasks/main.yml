- name: Put kubeadm, the kubelet and kubectl into use
  kube_activate:
    src: "{{ kube_artifacts[item].staged }}"
    dest: "{{ kube_paths[item] }}"
    version: "{{ kube_plan.version }}"
    keep_in: "{{ kube_release_dir | dirname }}"
  loop: [kubeadm, kubelet, kubectl]

- name: Describe the kubelet to systemd, unless a package has
  template:
    src: kubelet.service.j2
    dest: /etc/systemd/system/kubelet.service
    mode: "0644"
  when: not kube_host.has_kubelet_unit

# kubeadm starts it, once it has a configuration.
- name: Start the kubelet at boot
  systemd_service:
    name: kubelet
    enabled: true
    daemon_reload: true
  when: not ansible_check_mode
