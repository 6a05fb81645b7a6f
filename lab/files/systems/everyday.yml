# A quick module, a command, a script, a transfer each way, a background job and `raw`, all as root.
- hosts: all
  become: true
  tasks:
    - command: id -un
      register: ran
      failed_when: ran.stdout != 'root'
    - script: whoami.sh
      register: ran
      failed_when: ran.stdout | trim != 'root'
    - copy: { src: /usr/bin/bash, dest: /srv/large, mode: "0600" }
    - fetch: { src: /srv/large, dest: "{{ playbook_dir }}/fetched", flat: true }
    - file: { path: /srv/large, state: absent }
    - command: sleep 1
      async: 120
      poll: 1
    - raw: id -un
      register: ran
      failed_when: ran.stdout_lines != ['root']
