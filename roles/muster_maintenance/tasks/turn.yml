- import_role: {name: muster_turn}

- name: Wait until etcd can spare a member
  kube_wait_etcd:
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
  when: kube_is_control_plane or kube_host.machine.runs_etcd_service

- import_role: {name: muster_turn, tasks_from: begin}

- name: Work on the node
  # The healthy nodes of a batch go on to be uncordoned before the run stops.
  any_errors_fatal: false
  block:
    - import_role: {name: muster_hooks}
      vars: {kube_hook: before_drain}

    - name: Drain the node
      kube_drain:
        node: "{{ kube_host.node_name }}"
        waive: "{{ kube_waive }}"
        wait: "{{ kube_drain_seconds }}"
        pod_selector: "{{ kube_drain_pod_selector | default(omit, true) }}"
        grace_period: "{{ omit if kube_drain_grace_seconds | default(none) is none else kube_drain_grace_seconds }}"
      delegate_to: "{{ kube_admin }}"
      register: kube_drained
      vars: {muster_step: Drain the node}

    - import_role: {name: muster_hooks}
      vars: {kube_hook: after_drain}

    - name: Do the work
      include_role: {name: "{{ kube_work_role }}", tasks_from: work}

    - name: Wait for the node to be Ready
      kube_wait_node:
        node: "{{ kube_host.node_name }}"
        boot_id: "{{ kube_booted.boot_id | default(omit) }}"
        wait: "{{ kube_wait_seconds }}"
      delegate_to: "{{ kube_admin }}"
      vars: {muster_step: &waiting Wait for a healthy node and uncordon it}

    - name: Wait for a steady control plane
      kube_wait_api:
        node: "{{ kube_host.node_name }}"
        steady: "{{ kube_steady_seconds }}"
        wait: "{{ kube_control_plane_seconds }}"
      when: kube_is_control_plane
      vars: {muster_step: *waiting}

    - name: Wait for its DaemonSets, such as the pod network's and the storage's
      kube_wait_node:
        node: "{{ kube_host.node_name }}"
        state: runs_daemon_sets
        except: "{{ kube_drained.troubled_daemon_sets | default([]) + waived }}"
        wait: "{{ kube_wait_seconds }}"
      vars:
        muster_step: *waiting
        waived: "{{ [kube_waive] | flatten | join(',') | regex_findall('daemon-set:([^, ]+)') }}"
      delegate_to: "{{ kube_admin }}"

    - name: Uncordon the node, if muster cordoned it
      kube_uncordon:
        node: "{{ kube_host.node_name }}"
      delegate_to: "{{ kube_admin }}"
      vars: {muster_step: *waiting}

  rescue:
    - name: Say what can be done
      fail:
        msg: >-
          The work on {{ inventory_hostname }} has stopped{{ ', and it stays cordoned' if kube_drained | default({}) is changed else '' }}.
          Mend the cause above and run {{ kube_playbook }} again, which goes on from here.
      any_errors_fatal: true

- import_role: {name: muster_turn, tasks_from: end}

- name: Pause before the next turn
  wait_for:
    timeout: "{{ kube_drain_pause_seconds }}"
  when: kube_drain_pause_seconds | default(0) | int > 0
