- name: List what each machine lacks
  set_fact:
    kube_files: "{{ kube_lacking | map('extract', kube_artifacts) | list }}"

- name: Download it once, and verify it
  cached_download:
    files: "{{ ansible_play_hosts | map('extract', hostvars, 'kube_files') | flatten }}"
    checksums: "{{ kube_checksums }}"
  run_once: true
  register: kube_downloads
