- import_role: {name: muster_turn}

- name: Look at the kubelet
  kube_node_info:
    name: "{{ inventory_hostname }}"
    version: "{{ kube_plan.version }}"
  register: kube_now

- import_role: {name: muster_hooks}
  vars: {kube_hook: before_drain}
  when: kube_now.needs_kubelet

- name: Drain the node
  kube_drain:
    node: "{{ kube_host.node_name }}"
    version: "{{ kube_plan.version }}"
    waive: "{{ kube_waive }}"
    wait: "{{ kube_drain_seconds }}"
    pod_selector: "{{ kube_drain_pod_selector | default(omit, true) }}"
    grace_period: "{{ omit if kube_drain_grace_seconds | default(none) is none else kube_drain_grace_seconds }}"
  delegate_to: "{{ kube_admin }}"
  when: kube_now.needs_kubelet
  # In a batch, the nodes that did drain go on to be uncordoned before the run stops.
  ignore_errors: "{{ kube_turn | length > 1 }}"
  register: kube_drained
  vars: {muster_step: Drain the node}

- import_role: {name: muster_turn, tasks_from: begin}

- name: Replace the kubelet of the drained node
  when: kube_drained is not failed
  # The healthy nodes of a batch go on to be uncordoned before the run stops.
  any_errors_fatal: false
  block:
    - import_role: {name: muster_hooks}
      vars: {kube_hook: after_drain}
      when: kube_now.needs_kubelet

    - name: Replace the runtime, if kube_upgrade_runtime asks for it
      include_role: {name: muster_runtime_upgrade, tasks_from: work, apply: {tags: [kubelet]}}
      when: kube_now.needs_kubelet and kube_runtime_due.due | default([]) | length > 0

    - import_role: {name: muster_activate}
      vars: {kube_programs: [kubectl, kubelet], muster_step: &replacing Replace and restart the kubelet}
      when: kube_now.needs_kubelet
      ignore_unreachable: true

    - name: Take out the flags of kubeadm's that the new kubelet lacks
      kube_kubelet_flags:
        version: "{{ kube_plan.version }}"
      when: kube_now.needs_kubelet
      ignore_unreachable: true
      register: kube_flagged
      vars: {muster_step: *replacing}

    - name: Restart the kubelet
      systemd_service:
        name: kubelet
        state: restarted
        daemon_reload: true
      when: kube_now.needs_kubelet and [kube_activated, kube_installed, kube_flagged] | select('unreachable') | list == []
      ignore_unreachable: true
      register: kube_restarted
      vars: {muster_step: *replacing}

    # Ansible's rescue does not catch a lost connection, and the cordon must not go unmentioned.
    - name: Notice a lost connection
      fail:
        msg: "{{ inventory_hostname }} became unreachable."
      when: "[kube_activated, kube_installed, kube_flagged, kube_restarted] | select('unreachable') | list != []"

    - name: Wait for the node to be Ready at the new version
      kube_wait_node:
        node: "{{ kube_host.node_name }}"
        version: "{{ kube_plan.version }}"
        wait: "{{ kube_wait_seconds }}"
      delegate_to: "{{ kube_admin }}"
      vars: {muster_step: &waiting Wait for a healthy node and uncordon it}

    - name: Wait for a steady control plane
      kube_wait_api:
        node: "{{ kube_host.node_name }}"
        version: "{{ kube_plan.version }}"
        steady: "{{ kube_steady_seconds if kube_now.needs_kubelet else 0 }}"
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
    - name: Note what is left cordoned
      set_fact:
        kube_failure: >-
          The kubelet of the node {{ kube_host.node_name }} is not known to work{{
          ', so the node stays cordoned' if kube_drained is changed or inventory_hostname in kube_plan.cordoned else '' }}.
          Mend the cause and run upgrade.yml again, which goes on from here; or run rollback.yml.

    - name: Read the kubelet's log
      kube_diagnose:
      when: ansible_failed_task.action | default('') != 'kube_wait_api'
      ignore_errors: true
      ignore_unreachable: true
      register: kube_diagnosis

    - name: Show its errors
      debug:
        msg: "{{ kube_diagnosis.lines }}"
      when: kube_diagnosis.lines | default([]) != []

- import_role: {name: muster_turn, tasks_from: end}

- import_role: {name: muster_hooks}
  vars: {kube_hook: after_node_upgrade}
  when: kube_drained is not failed and kube_failure is not defined

- name: Stop at a node that failed
  fail:
    msg: >-
      {{ kube_drained.msg ~ '.' if kube_drained is failed else kube_failure }}{{
      ' Upgraded in this batch: %s.' | format(upgraded | join(', ')) if upgraded else '' }}{{
      ' Not begun: %s.' | format(later | join(', ')) if later else '' }}
  vars:
    upgraded: >-
      {{ kube_turn | map('extract', hostvars) | rejectattr('kube_failure', 'defined')
      | rejectattr('kube_drained', 'failed') | map(attribute='inventory_hostname') | list }}
    order: "{{ kube_plan.kubelets + kube_plan.workers | flatten }}"
    later: "{{ order[order.index(kube_turn | last) + 1:] }}"
  when: kube_drained is failed or kube_failure is defined

- name: Pause before the next turn
  wait_for:
    timeout: "{{ kube_drain_pause_seconds }}"
  when: kube_now.needs_kubelet and kube_drain_pause_seconds | default(0) | int > 0
