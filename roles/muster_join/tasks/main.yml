- name: Leave joined nodes alone
  meta: end_host
  when: inventory_hostname not in kube_plan.newcomers or inventory_hostname == kube_plan.founder

- name: Join with a ticket that lasts no longer than this
  vars: {muster_step: Run kubeadm join}
  block:
    - name: Issue a ticket
      kubeadm_join_ticket:
        control_plane: "{{ kube_is_control_plane }}"
      delegate_to: "{{ kube_admin }}"
      run_once: true
      register: kube_invitation
      no_log: true

    - name: Run kubeadm join
      kubeadm_join:
        version: "{{ kube_plan.version }}"
        ticket: "{{ kube_invitation.ticket | default(omit) }}"
        configuration: >-
          {{ as_worker | combine(as_control_plane if kube_is_control_plane else {},
          kube_patching, kube_join_config, recursive=true) }}
      vars:
        as_worker:
          nodeRegistration: "{{ kube_registration }}"
        as_control_plane:
          controlPlane: {localAPIEndpoint: {advertiseAddress: "{{ kube_node_address }}"}}
      no_log: true

  rescue:
    # no_log hides the whole result, but both modules keep secrets out of their messages.
    - name: Say why
      fail:
        msg: "{{ ansible_failed_result.msg }}"
      # Those that joined well come here too, when another has failed.
      when: ansible_failed_result is defined

  always:
    - name: Revoke the ticket
      kubeadm_join_ticket:
        control_plane: "{{ kube_is_control_plane }}"
        revoke: "{{ kube_invitation.id }}"
      delegate_to: "{{ kube_admin }}"
      run_once: true
      when: kube_invitation.id is defined

- name: Wait for the control plane
  kube_wait_api:
    node: "{{ kube_host.node_name }}"
    wait: "{{ kube_wait_seconds }}"
  when: kube_is_control_plane
  register: kube_new_api
  vars: {muster_step: Wait for the control plane}
