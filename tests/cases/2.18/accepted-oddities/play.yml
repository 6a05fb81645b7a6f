- hosts: a,b
  name: odd
  gather_facts: false
  serial: "{{ ansible_play_hosts_all | length }}"
  roles: [hollow]
  tasks:
    - copy: {content: "{{ ansible_play_batch | join }}\n", dest: "{{ out }}/batch"}
      tags: ["{{ ansible_play_name }}", [nested]]
      run_once: true
    - meta: no_such_action
      tags: never
    - validate_argument_spec: {argument_spec: {}, spare: 1}
    - raw: "true"
      args: {chdir: /none, warn: false}
- import_playbook: second.yml spare=1
