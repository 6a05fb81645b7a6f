- hosts: a
  gather_facts: false
  vars: {broken: earlier}
  tasks:
    - command: echo one
      register:
        word: _task.result.stdout
        twice: word * 2
        broken: _task.result.absent
      changed_when: word != 'one'
      ignore_errors: true
    - command: echo {{ item }}
      loop: [1, 2, 3, 4]
      when: _task.result | default({}) is not changed
      changed_when: _task.loop_result.results | length == 1
      register:
        all: _task.loop_result.results | map(attribute='stdout', default='-') | join
        last: item
        whole: _task.polymorphic_result
    - stat: {path: /}
      loop: [1]
      register: plain
    - stat: {path: /}
      loop: [1]
      register: asked
      vars: {ansible_inject_invocation: true}
    - copy:
        dest: "{{ out }}/seen"
        content: |
          {{ word }} {{ twice }} {{ broken is defined }}
          {{ all }} {{ last }} {{ whole.results | length }}
          {{ 'invocation' in plain.results[0] }} {{ 'invocation' in asked.results[0] }}
          {{ hostvars | list | join }}
