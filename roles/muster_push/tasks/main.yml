- name: Make the versioned folders
  file:
    path: "{{ item }}"
    state: directory
    owner: root
    mode: "0755"
  loop: >-
    {{ kube_files | map(attribute='staged') | map('dirname') | unique | list
    + kube_files | map(attribute='unpacked', default='') | select | list }}

- name: Push the files
  copy:
    src: "{{ kube_downloads.paths[item.url] }}"
    dest: "{{ item.staged }}"
    owner: root
    mode: "0755"
  loop: "{{ kube_files }}"
  loop_control:
    label: "{{ item.staged }}"
  diff: false

- name: Unpack the archives
  unarchive:
    src: "{{ item.staged }}"
    dest: "{{ item.unpacked }}"
    remote_src: true
    owner: root
    group: root
  loop: "{{ kube_files | selectattr('unpacked', 'defined') | list }}"
  loop_control:
    label: "{{ item.staged }}"
  when: not ansible_check_mode
