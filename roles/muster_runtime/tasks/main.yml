# Before it is put into use: a later run would take it for the machine's own.
- name: Check that the new containerd runs on this machine
  command:
    argv: ["{{ kube_artifacts.containerd.unpacked }}/bin/containerd", --version]
  changed_when: false
  when: "'containerd' in kube_lacking and not ansible_check_mode"

- name: Describe containerd to systemd
  copy:
    src: containerd.service
    dest: /etc/systemd/system/containerd.service
    mode: "0644"
  when: "'containerd' in kube_lacking"

- name: Put the missing parts of the runtime into use
  kube_activate:
    src: "{{ item.src }}"
    dest: "{{ item.dest }}"
  loop:
    - {name: cni, src: "{{ kube_artifacts.cni.unpacked }}", dest: /opt/cni/bin}
    - {name: runc, src: "{{ kube_artifacts.runc.staged }}", dest: /usr/local/sbin/runc}
    - {name: containerd, src: "{{ kube_artifacts.containerd.unpacked }}/bin", dest: /usr/local/bin}
  loop_control:
    label: "{{ item.name }}"
  when: item.name in kube_lacking

- name: Set containerd up, unless the machine has another runtime
  when: kube_host.runtime is none or kube_host.runtime.startswith('containerd')
  block:
    - name: Ask kubeadm for its pause image
      kube_images:
        kubeadm: "{{ kube_target_kubeadm }}"
        version: "{{ kube_plan.version }}"
        configuration: "{{ kube_configuration }}"
        pull: false
      register: kube_listed

    - name: Make containerd's folder
      file:
        path: /etc/containerd
        state: directory

    - name: Configure containerd
      import_tasks: configure.yml
      when: containerd_configure | bool

    # Not a handler: an earlier run may have written the file and stopped. No pod runs here yet.
    - name: Restart containerd
      systemd_service:
        name: containerd
        state: restarted
        enabled: true
        daemon_reload: true
      when: not ansible_check_mode
