# First, because a rollback too restarts the kubelet, with the flags that are saved here.
- name: Keep the node's name, if the host has been renamed
  kube_kubelet_flags:

- name: Save the node's files, and a verified snapshot of etcd
  kube_backup:
    label: "{{ kube_plan.backup }}"
    snapshot: "{{ [inventory_hostname] == kube_plan.control_planes[:1] }}"
    unused_addons: "{{ kube_plan.unused_addons }}"
  register: kube_saved

- name: Make a private folder for them on the controller
  file:
    path: "{{ kube_backup_copies }}/{{ kube_plan.backup.name }}"
    state: directory
    mode: "0700"
  delegate_to: localhost
  become: false
  vars: &as_the_operator {ansible_become: false}
  run_once: true

- name: Copy them there
  fetch:
    src: "{{ item }}"
    dest: "{{ kube_backup_copies }}/{{ kube_plan.backup.name }}/{{ inventory_hostname }}/"
    flat: true
  loop: "{{ kube_saved.files }}"
  vars:
    muster_summary: >-
      {{ {'Backup of ' ~ kube_plan.backup['from']: kube_backup_copies ~ '/' ~ kube_plan.backup.name} }}

- name: Keep the copies private, wherever they are moved
  file:
    path: "{{ kube_backup_copies }}/{{ kube_plan.backup.name }}"
    recurse: true
    mode: u=rwX,go=
  delegate_to: localhost
  become: false
  vars: *as_the_operator
  run_once: true
