# A host that cannot be looked at becomes a finding, so that all the others are still judged.
- import_tasks: wait.yml

- name: Examine each machine
  kube_examine: &examination
    name: "{{ inventory_hostname }}"
    patches: "{{ kubeadm_patches_dir | default(omit, true) }}"
    more_patches: "patches: {{ kubeadm_patches | to_json }}"
    versioned_folders: "{{ kube_stage_dir }}/kubernetes"
    settle: "{{ 0 if kube_for_rollback | default(false) else kube_settle_seconds }}"
    kept_in: "{{ kube_stage_dir ~ '/kubernetes' if kube_for_rollback | default(false) else omit }}"
  ignore_unreachable: true
  ignore_errors: true
  register: kube_self

- name: Examine the control planes that --limit leaves out
  kube_examine:
    <<: *examination
    name: "{{ item }}"
  loop: "{{ groups.kube_control_plane | reject('in', ansible_play_hosts_all) | list }}"
  delegate_to: "{{ item }}"
  run_once: true
  ignore_unreachable: true
  register: kube_left_out

- name: Note who could not be examined, and whether any had to recover
  set_fact:
    kube_unseen: "{{ dict(ansible_play_hosts | zip(looks | map(attribute='msg', default='')) | selectattr('1')) }}"
    kube_has_waited: "{{ looks | selectattr('waited', 'defined') | selectattr('waited') | list | length > 0 }}"
  vars:
    looks: "{{ ansible_play_hosts | map('extract', hostvars, 'kube_self') | list }}"
  run_once: true

- import_role: {name: muster_admin}
