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
    vars: {muster_afresh: true, muster_list_includes: true}
    roles: [muster_defaults]
  tags: [always]
  tasks:
    - name: Check that the add-ons can be fetched, or that the bundle is complete
      import_role: {name: muster_bundle_check}
      when: kube_preflight.live

    - name: Ask
      kube_confirm:
        question: Go ahead with this plan?
        unattended: true
      when: (kube_preflight.pending or kube_preflight.repairs | length > 0) and not kube_assume_yes | bool

    - name: Run the site's first hooks
      import_role: {name: muster_hooks}
      vars: {kube_hook: before_run}

    # Expired certificates and a broken etcd, as far as kube_repair allows. Then it plans again.
    - name: Repair the control planes
      include_role: {name: muster_repair}
      when: kube_preflight.repairs | length > 0 and not ansible_check_mode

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

- name: Upgrade, a version at a time
  hosts: kube_control_plane:kube_node
  <<: *keywords
  tasks:
    # A backup, the control planes, their kubelets, and then the workers.
    - name: Upgrade
      include_role: {name: muster_upgrade_step}
      loop: "{{ [] if ansible_check_mode else kube_preflight.plans }}"
      loop_control: *each_step
      tags: [always]

- name: Bring the add-ons along, and verify the cluster
  hosts: kube_control_plane:kube_node
  <<: *keywords
  tasks:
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

    - name: Run the site's last hooks
      import_role: {name: muster_hooks}
      vars: {kube_hook: after_run}
      tags: [always]
