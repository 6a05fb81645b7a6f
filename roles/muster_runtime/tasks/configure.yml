- name: Ask containerd for its version, which decides the format
  command: containerd --version
  environment: &path
    PATH: /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin
  changed_when: false
  check_mode: false
  register: kube_containerd_says
  when: not (ansible_check_mode and 'containerd' in kube_lacking)

- name: Write containerd's configuration
  no_log: "{{ containerd_cri_settings | string is search('auth|header') }}"
  block:
    - name: Lay the settings out
      kube_containerd_config:
        version: "{{ kube_containerd_says.stdout | default(containerd_version) }}"
        sandbox_image: "{{ kube_listed.sandbox_image | default('pause') }}"
        systemd_cgroup: "{{ containerd_systemd_cgroup }}"
        settings: "{{ containerd_cri_settings }}"
      register: kube_containerd_config

    - name: Configure containerd
      copy:
        content: |
          # Written by muster when this node joined. It is yours to edit: no later run touches it.
          {{ kube_containerd_config.content }}
        dest: /etc/containerd/config.toml
        mode: "0600"
        backup: true
        validate: containerd --config %s config dump
      environment: *path
