- name: A sample
  hosts: all
  connection: local
  gather_facts: false
  tasks:
    - {shell: "echo first >>log; echo said", register: first, notify: Handler}
    - set_fact: {chance: "{{ 999999999 | random }}", setting: "{{ lookup('env', 'SAMPLE_SETTING') }}"}
    - {shell: "printf {{ chance }}-{{ first.stdout }} >remembered", run_once: true}
    - {template: {src: conf.j2, dest: ./conf}, notify: Flushed}
    - copy: {src: tree/, dest: ./copied}
    - {include_tasks: more.yml, loop: [1, {a: [1.5, null, true]}, 1]}
    - raw: echo raw >>log
    - {shell: echo job >>log, async: 60, poll: 0, register: job}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: it, until: it.finished, delay: 1}
    - meta: flush_handlers
    - block:
        - {shell: echo block >>log; test -e mended, notify: Handler}
      always:
        - debug:
    - shell: echo {{ chance }}-{{ first.stdout }} {{ from_a_pipe }} {{ setting }} >>log
  handlers:
    - {name: Flushed, shell: echo flushed >>log}
    - {name: Handler, shell: echo handler >>log}
