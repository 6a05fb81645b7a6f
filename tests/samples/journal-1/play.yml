- name: A sample
  hosts: all
  connection: local
  gather_facts: false
  tasks:
    - {shell: "echo first >>log; echo said", register: first, notify: Handler}
    - set_fact: {chance: "{{ 999999999 | random }}"}
    - {shell: "printf {{ chance }}-{{ first.stdout }} >remembered", run_once: true}
    - {include_tasks: more.yml, loop: [1, {a: [1.5, null, true]}, 1]}
    - block:
        - shell: echo block >>log; test -e mended
      always:
        - debug:
    - shell: echo {{ chance }}-{{ first.stdout }} >>log
  handlers:
    - {name: Handler, shell: echo handler >>log}
