- import_role: {name: muster_turn}

- import_role: {name: muster_examine, tasks_from: wait}
  when: kube_is_control_plane

- import_role: {name: muster_hooks}
  vars: {kube_hook: before_node_upgrade}

- import_role: {name: muster_activate}
  vars: {kube_programs: [kubeadm], muster_step: &upgrading Run kubeadm upgrade}

- import_role: {name: muster_turn, tasks_from: begin}
  vars: {muster_step: *upgrading}

- name: Upgrade the node with kubeadm
  any_errors_fatal: false
  block:
    - name: Run kubeadm upgrade
      kubeadm_upgrade:
        version: "{{ kube_plan.version }}"
        # kubeadm cannot tell whether such plugins will work. muster_dns finds out, and can go back.
        ignore_preflight_errors: >-
          {{ kubeadm_ignore_preflight_errors
          + (['CoreDNSUnsupportedPlugins'] if kube_is_control_plane and kube_dns_saved is defined else []) }}
        dns_managed_by: "{{ kube_dns_managed_by }}"
        image_repository: "{{ kube_image_repo | default(omit, true) }}"
        patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
        versioned_folders: "{{ kube_release_dir | dirname }}"
        wait: "{{ kube_control_plane_seconds }}"
      register: kube_upgraded
      vars: {muster_step: *upgrading}

    - name: Wait for a steady control plane
      kube_wait_api:
        node: "{{ kube_host.node_name }}"
        version: "{{ kube_plan.version }}"
        steady: "{{ kube_steady_seconds if kube_upgraded is changed else 0 }}"
        wait: "{{ kube_control_plane_seconds }}"
      when: kube_is_control_plane
      vars: {muster_step: Wait for a steady control plane}

  rescue:
    - name: Say what can be done
      fail:
        msg: >-
          The upgrade to {{ kube_plan.version }} has stopped. Mend the cause above and run upgrade.yml
          again, which goes on from here; or run rollback.yml, which needs no API server.
      any_errors_fatal: true

- import_role: {name: muster_turn, tasks_from: end}
