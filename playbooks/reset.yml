# Destroy the cluster: every pod, a stacked etcd's data, the certificates. The programs, the runtime
# and an external etcd stay.
# It asks first; `-e kube_reset=yes` answers for you.

- name: Reset every machine
  hosts: kube_control_plane:kube_node
  become: true
  gather_facts: false
  strategy: linear
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true}
  any_errors_fatal: true
  pre_tasks:
    - import_role: {name: muster_groups}

    - import_role: {name: muster_defaults, tasks_from: removal}

    - name: Look at each machine
      kube_node_info:
        name: "{{ inventory_hostname }}"
      register: kube_self

    - name: Refuse to take a working node from a cluster that lives on
      assert:
        that: kube_has_every_node or kube_host.membership != 'joined' or kube_reset_some | bool
        fail_msg: >-
          {{ inventory_hostname }} has joined a cluster that --limit leaves standing. remove-node.yml drains
          it and takes it out of etcd; to wipe it regardless, set kube_reset_some.
        quiet: true

    - name: Check that no etcd of the site's would suffer
      kubeadm_reset:
      check_mode: true
      changed_when: false
      register: kube_reset_plan

    - name: Ask
      kube_confirm:
        question: >-
          This destroys Kubernetes on {{ used | join(', ') }}, with all pods and a stacked etcd's data,
          and cannot be undone. (`-e kube_reset=yes` skips the question.)
      vars:
        used: >-
          {{ ansible_play_hosts | map('extract', hostvars, ['kube_self', 'host'])
          | rejectattr('membership', 'eq', 'empty') | map(attribute='name') | list }}
      when: used | length > 0 and not kube_reset | bool
      run_once: true
  roles: [muster_defaults, muster_reset, muster_uninstall]
