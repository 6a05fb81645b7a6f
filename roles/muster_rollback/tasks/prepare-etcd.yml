- name: Check the snapshot on the node
  stat:
    path: "{{ kube_plan.snapshot.path }}"
    checksum_algorithm: sha256
  register: kube_snapshot_here

- name: Make a private folder on the controller
  file:
    path: "{{ kube_backup_copies }}/{{ kube_plan.backup }}"
    state: directory
    mode: "0700"
  delegate_to: localhost
  become: false
  vars: {ansible_become: false}
  run_once: true

# Where the node's own is lost or damaged, the controller's copy serves.
- name: Copy the snapshot there, unless it is there already
  fetch:
    src: "{{ kube_plan.snapshot.path }}"
    dest: "{{ kube_snapshot_copy }}"
    flat: true
  when:
    - inventory_hostname == kube_plan.snapshot.holder
    - kube_snapshot_here.stat.checksum | default('') == kube_plan.snapshot.record.sha256

- name: Give every member that one snapshot
  copy:
    src: "{{ kube_snapshot_copy }}"
    dest: "{{ kube_plan.snapshot.path | dirname }}/"
    mode: "0600"
    directory_mode: "0700"
  diff: false

- name: Restore it beside the data in use
  kube_restore_etcd:
    backup: "{{ kube_return.backup }}"
    path: "{{ kube_plan.snapshot.path }}"
    snapshot: "{{ kube_plan.snapshot.record }}"
    token: "{{ kube_plan.snapshot.token }}"
    state: prepared
