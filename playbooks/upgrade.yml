# Upgrade a kubeadm cluster to kube_version. Each step does what the cluster still needs at that
# moment, so after any failure, mend the cause and run it again.

- import_playbook: preflight.yml

- name: Confirm, and repair what was allowed
  hosts: kube_control_plane:kube_node
  <<: &keywords
    become: true
    gather_facts: false
    any_errors_fatal: true
    strategy: linear
    vars: {muster_afresh: true}
    roles: [muster_defaults]
  tags: [always]
  tasks:
    - import_role: {name: muster_bundle_check}
      when: kube_preflight.state is defined

    - name: Ask
      kube_confirm:
        question: Go ahead with this plan?
        unattended: true
      when: (kube_preflight.pending or kube_preflight.repairs | length > 0) and not kube_assume_yes | bool

    - import_role: {name: muster_hooks}
      vars: {kube_hook: before_run}

    - name: Repair the control planes
      include_role: {name: muster_repair}
      when: kube_preflight.repairs | length > 0 and not ansible_check_mode

- name: Stage programs and images for every version, while everything still runs
  hosts: kube_control_plane:kube_node
  <<: *keywords
  tasks:
    - import_role: {name: muster_patches}
      when: kube_preflight.pending
      tags: [kubeadm]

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
    - name: Upgrade
      include_role: {name: muster_upgrade_step}
      loop: "{{ [] if ansible_check_mode else kube_preflight.plans }}"
      loop_control: *each_step
      tags: [always]

- name: Bring the add-ons along, and verify the cluster
  hosts: kube_control_plane:kube_node
  <<: *keywords
  tasks:
    - import_role: {name: muster_addons}
      when: kube_preflight.state is defined
      tags: [addons]

    - import_role: {name: muster_verify}
      vars:
        kube_verify_version: "{{ kube_preflight.version }}"
        kube_verify_network: true
      tags: [verify]

    - import_role: {name: muster_hooks}
      vars: {kube_hook: after_run}
      tags: [always]
