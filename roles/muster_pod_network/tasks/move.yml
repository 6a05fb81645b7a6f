- name: Install the release from one control plane
  delegate_to: "{{ kube_admin }}"
  run_once: true
  vars: {muster_step: "Install {{ kube_move.release.plugin }} {{ kube_move.release.version }}"}
  block:
    - import_role: {name: muster_helm}
      when: kube_move.addon.chart is defined

    - name: Note that this network is muster's
      kube_network_record:
        release: "{{ kube_move.release }}"

    - name: Install {{ kube_move.release.plugin }} {{ kube_move.release.version }}, and wait for its pods
      kube_addon:
        addon: "{{ kube_move.addon }}"
        helm: "{{ kube_helm_program | default(omit) }}"
        wait: "{{ kube_wait_seconds | int + 30 * (groups.kube_control_plane + groups.kube_node | default([])) | length }}"

    - name: Note that it runs
      kube_network_record:
        release: "{{ kube_move.release | combine({'is_applied': true}) }}"
