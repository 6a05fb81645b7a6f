- name: Stage the runtime, while everything still runs
  vars:
    kube_lacking: "{{ kube_runtime_due.due | default([]) }}"
    kube_release: any
  block:
    - import_role: {name: muster_download}
      vars: {muster_step: Download the binaries}
    - import_role: {name: muster_push}
      vars: {muster_step: Copy the binaries to the nodes}

    - name: Check that the new containerd runs here, and reads the node's configuration
      command:
        argv: ["{{ kube_runtime_parts.containerd.src }}/containerd", config, dump]
      changed_when: false
      # The configuration may hold a password.
      no_log: true
      register: kube_containerd_tried
      failed_when: false
      when: "'containerd' in kube_lacking and not ansible_check_mode"

    - name: Stop if it does not
      fail:
        msg: "containerd {{ containerd_version }} does not run here: {{ kube_containerd_tried.stderr | default(kube_containerd_tried.msg, true) }}"
      when: kube_containerd_tried.rc | default(0) != 0
