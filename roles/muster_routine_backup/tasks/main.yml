- name: Save a verified snapshot of etcd, the certificates and the cluster's settings
  kube_routine_backup:
    keep: "{{ kube_backup_keep }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_saved

- name: Copy the backup to the controller
  when: not ansible_check_mode
  run_once: true
  vars:
    muster_step: Copy the backup to the controller
    folder: "{{ kube_backup_copies }}/{{ kube_saved.name }}"
  block:
    - name: Make a private folder on the controller
      file:
        path: "{{ folder }}"
        state: directory
        mode: "0700"
      <<: &as_the_operator
        delegate_to: localhost
        become: false
        vars: {ansible_become: false}

    - name: Copy the files there
      fetch:
        src: "{{ item }}"
        dest: "{{ folder }}/{{ kube_admin }}/"
        flat: true
      delegate_to: "{{ kube_admin }}"
      loop: "{{ kube_saved.files }}"

    - name: Keep the copies private, wherever they are moved
      file:
        path: "{{ folder }}"
        recurse: true
        mode: u=rwX,go=
      <<: *as_the_operator

    - name: Check the copy, and delete the oldest
      kube_backups:
        folder: "{{ kube_backup_copies }}"
        made: "{{ kube_saved.name }}"
        keep: "{{ kube_backup_keep }}"

    - name: Say where it is
      debug:
        msg: "The backup is in {{ folder }}"
      vars: {muster_summary: {Backup: "{{ folder }}"}}
