- name: Look at the kubelet
  kube_node_info:
    name: "{{ inventory_hostname }}"
    version: "{{ kube_plan.version }}"
  register: kube_now

- name: Drain the node
  kube_drain:
    node: "{{ kube_host.node_name }}"
    version: "{{ kube_plan.version }}"
    waive: "{{ kube_waive }}"
    wait: "{{ kube_drain_seconds }}"
  delegate_to: "{{ kube_admin }}"
  when: kube_now.needs_kubelet
  # In a batch, the nodes that did drain go on to be uncordoned before the run stops.
  ignore_errors: "{{ ansible_play_batch | length > 1 }}"
  register: kube_drained

- name: Replace the kubelet of the drained node
  when: kube_drained is not failed
  block:
    - name: Put the new kubectl and kubelet into use
      kube_activate:
        src: "{{ kube_artifacts[item].staged }}"
        dest: "{{ kube_paths[item] }}"
        version: "{{ kube_plan.version }}"
        keep_in: "{{ kube_release_dir | dirname }}"
      loop: "{{ ['kubectl', 'kubelet'] | select('in', kube_lacking) | list }}"
      when: kube_now.needs_kubelet
      ignore_unreachable: true
      register: kube_activated

    - name: Restart the kubelet
      systemd_service:
        name: kubelet
        state: restarted
        daemon_reload: true
      when: kube_now.needs_kubelet and kube_activated is reachable
      ignore_unreachable: true
      register: kube_restarted

    # Ansible's rescue does not catch a lost connection, and the cordon must not go unmentioned.
    - name: Notice a lost connection
      fail:
        msg: "{{ inventory_hostname }} became unreachable."
      when: kube_activated is unreachable or kube_restarted is unreachable

    - name: Wait for the node to be Ready at the new version
      kube_wait_node:
        node: "{{ kube_host.node_name }}"
        version: "{{ kube_plan.version }}"
        wait: "{{ kube_wait_seconds }}"
      delegate_to: "{{ kube_admin }}"

    - name: Wait for a steady control plane
      kube_wait_api:
        node: "{{ kube_host.node_name }}"
        version: "{{ kube_plan.version }}"
        steady: "{{ kube_steady_seconds if kube_now.needs_kubelet else 0 }}"
        wait: "{{ kube_wait_seconds }}"
      when: kube_is_control_plane

    - name: Uncordon the node, if muster cordoned it
      kube_uncordon:
        node: "{{ kube_host.node_name }}"
      delegate_to: "{{ kube_admin }}"

  rescue:
    - name: Say what is left cordoned
      fail:
        msg: >-
          The kubelet of the node {{ kube_host.node_name }} is not known to work{{
          ', so the node stays cordoned' if kube_drained is changed or inventory_hostname in kube_plan.cordoned else '' }}.
          See `journalctl -u kubelet` there, mend the cause, and run upgrade.yml again, which goes
          on from here. The old programs are kept under {{ kube_release_dir | dirname }}.

- name: Stop at a drain that failed
  fail:
    msg: "{{ kube_drained.msg }}"
  when: kube_drained is failed
