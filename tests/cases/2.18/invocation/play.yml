- hosts: a
  gather_facts: false
  tasks:
    - stat: {dest: "{{ out }}/x", follow: "yes"}
      loop: [1]
      register: aliased
    - shell: {cmd: "echo {{ item }}"}
      loop: [1]
      register: line
    - uri: {url: "file://{{ playbook_dir }}/play.yml", user: u, password: hunter2, status_code: -1, removes: /none}
      loop: [1]
      register: secret
    - stat: {path: /}
      register: plain
      failed_when: plain.invocation.module_args.path != '/'
    - block:
        - file: {path: "{{ out }}/none", state: file}
      rescue:
        - copy:
            dest: "{{ out }}/seen"
            content: |
              {{ aliased.results[0].invocation.module_args | dictsort }}
              {{ line.results[0].invocation.module_args | dictsort }}
              {{ secret.results[0].invocation.module_args.url_password }} {{ 'hunter2' in secret | string }}
              {{ 'invocation' in plain }} {{ ansible_failed_result.invocation.module_args.state }}
