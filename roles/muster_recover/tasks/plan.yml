- import_role: {name: muster_inspect, tasks_from: inventory}

- import_role: {name: muster_features, tasks_from: maintenance}

- name: Look at what is left on each machine
  kube_remains:
    name: "{{ inventory_hostname }}"
    settle: "{{ kube_settle_seconds }}"
  ignore_unreachable: true
  register: kube_left

- name: Decide how the cluster comes back
  kube_recovery_plan:
    machines: "{{ looks | selectattr('remains', 'defined') | map(attribute='remains') | list }}"
    unseen: "{{ dict(ansible_play_hosts | zip(looks | map(attribute='msg', default='')) | selectattr('1')) }}"
    control_planes: "{{ groups.kube_control_plane }}"
    version: "{{ kube_version }}"
    backups: "{{ kube_backup_copies }}"
    from: "{{ kube_recover_from | default(omit, true) }}"
    wipe: "{{ kube_recover_wipe }}"
    waive: "{{ kube_waive }}"
  vars:
    looks: "{{ ansible_play_hosts | map('extract', hostvars, 'kube_left') | list }}"
  run_once: true
  register: kube_recovery

- name: Say what will be done, and what is lost
  debug:
    msg: "{{ kube_recovery.report }}"
  run_once: true
  vars: {muster_plan: "{{ kube_recovery.report }}"}

- name: Stop at a blocker
  fail:
    msg: "The recovery is blocked by: {{ kube_recovery.blockers | join(', ') }}."
  run_once: true
  when: kube_recovery.blockers | length > 0

- name: Check that no etcd of the site's would suffer from a reset
  kubeadm_reset:
  check_mode: true
  changed_when: false
  when: inventory_hostname in kube_recovery.wiped
  register: kube_reset_plan

- name: Ask
  kube_confirm:
    question: Recover the cluster in this way? (`-e kube_assume_yes=true` skips the question.)
  when: kube_recovery.destroys and not kube_assume_yes | bool
