# Upgrade a kubeadm cluster to kube_version. Each step does what the cluster still needs at that
# moment, so after any failure, mend the cause and run it again.
#
# This file is the whole run, and roles/muster_upgrade_step/tasks/main.yml is one version step.
# `muster run upgrade.yml --list-tasks` shows every task of both.

# Examine every node, and plan. The plan is kept as kube_preflight, and a blocker ends the run here.
- import_playbook: preflight.yml

- name: Confirm, and repair what was allowed
  hosts: kube_control_plane:kube_node
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, muster_list_includes: true}
    roles: [muster_defaults, muster_features]
  tags: [always]
  tasks:
    # These two go on with preflight's phase, so that its plan stands directly above the question.
    - name: Check that the add-ons can be fetched, or that the bundle is complete
      import_role: {name: muster_bundle_check}
      when: kube_preflight.live
      vars:
        muster_phase: Look at the cluster and decide
        muster_step: Check the bundle or the add-ons

    - name: Ask
      kube_confirm:
        question: Go ahead with this plan?
        unattended: true
      when:
        - not kube_assume_yes | bool
        - >-
          kube_preflight.pending or kube_preflight.repairs | length > 0 or kube_pod_network.changes | default([]) | length > 0
          or ansible_play_hosts | map('extract', hostvars) | map(attribute='kube_work', default=[]) is any
      vars: {muster_phase: Look at the cluster and decide}

    - name: Run the site's first hooks
      import_role: {name: muster_hooks}
      vars: {kube_hook: before_run, muster_phase: Begin}

    # Expired certificates and a broken etcd, as far as kube_repair allows. Then it plans again.
    - name: Repair the control planes
      include_role: {name: muster_repair}
      when: kube_preflight.repairs | length > 0 and not ansible_check_mode
      vars: {muster_phase: Repair the control planes}

    - name: Plan the pod network's releases, if that had to wait for the API
      include_role: {name: muster_pod_network, tasks_from: plan}
      when: kube_names_network and kube_preflight.live and kube_pod_network is not defined

    - name: Take the backup that --tags asks for, when no version step will
      include_role: {name: muster_routine_backup, apply: {tags: [backup]}}
      when: "'backup' in ansible_run_tags and not kube_preflight.pending"
      vars: {muster_phase: Back the cluster up}

- name: Stage programs and images for every version, while everything still runs
  hosts: kube_control_plane:kube_node
  <<: *keywords
  tasks:
    - name: Give kubeadm the site's patches
      import_role: {name: muster_patches}
      when: kube_preflight.pending
      tags: [kubeadm]

    # Download and push the programs, pull the images, and try the flags in use on them.
    - name: Stage
      include_role: {name: muster_stage}
      loop: "{{ kube_preflight.plans }}"
      loop_control: &each_step
        loop_var: kube_step
        label: "{{ kube_step.version }}"
      tags: [always]
      vars: {muster_phase: "Prepare {{ kube_step.version }} while everything still runs"}

    - name: Stage the runtime, if kube_upgrade_runtime asks for it
      include_role: {name: muster_runtime_upgrade, tasks_from: stage, apply: {tags: [binaries]}}
      when: kube_upgrade_runtime | bool
      tags: [binaries]

- name: Upgrade, a version at a time
  hosts: kube_control_plane:kube_node
  <<: *keywords
  tasks:
    # The pod network if it must move; then a backup, the control planes, their kubelets, and the workers.
    - name: Upgrade
      include_role: {name: muster_version}
      loop: "{{ [] if ansible_check_mode else kube_preflight.plans }}"
      loop_control: *each_step
      tags: [always]

- name: Bring the add-ons along, and verify the cluster
  hosts: kube_control_plane:kube_node
  <<: *keywords
  tasks:
    - name: Upgrade the runtime of the nodes that were not drained
      include_role: {name: muster_runtime_upgrade, tasks_from: finish, apply: {tags: [kubelet]}}
      when: kube_upgrade_runtime | bool and not ansible_check_mode
      tags: [kubelet]

    - name: Bring the pod network to kube_network_version
      include_role: {name: muster_pod_network, apply: {tags: [network]}}
      when: kube_pod_network is defined and not ansible_check_mode
      tags: [network]

    - name: Install or upgrade the add-ons
      import_role: {name: muster_addons}
      when: kube_preflight.live
      tags: [addons]

    - name: Check the nodes, the control planes, DNS and the traffic between pods
      import_role: {name: muster_verify}
      vars:
        kube_verify_version: "{{ kube_preflight.version }}"
        kube_verify_network: true
      tags: [verify]

    - name: Sum up
      debug:
        msg: "Kubernetes is at {{ kube_preflight.version }}."
      vars:
        before: "{{ kube_preflight.outset.versions | join(' and ') }}"
        muster_summary:
          Kubernetes: "{{ before ~ ' -> ' if before != kube_preflight.version }}{{ kube_preflight.version }}"
          Left as it was: >-
            {{ (([] if kube_upgrade_runtime | bool else kube_preflight.outset.runtimes)
            + ([] if kube_pod_network.changes | default([]) else ['the pod network'])
            + kube_preflight.outset.left_alone) | join('; ') }}
      run_once: true
      when: kube_preflight.live and not ansible_check_mode
      tags: [verify]

    - name: Run the site's last hooks
      import_role: {name: muster_hooks}
      vars: {kube_hook: after_run}
      tags: [always]
