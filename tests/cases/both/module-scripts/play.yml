# Modules in any language take their arguments in one of three ways, and beat a built-in's name.
- hosts: a
  gather_facts: false
  roles: [own]
  tasks:
    - words: text="it's $HOME; é"
      check_mode: true
      register: words
    - whole: {numbers: [1, 2.5], marker: !unsafe "{{ 6 * 7 }}"}
      environment: {FROM_TASK: here}
      register: whole
    - pasted: {flag: true}
      register: pasted
    - broken:
      register: broken
      ignore_errors: true
    - copy:
        dest: "{{ out }}/a"
        content: |
          {{ own.ping }} / {{ builtin.ping }}
          {{ words.said }} {{ words.check }} {{ words.changed }}
          {{ whole.given.numbers }} {{ whole.given.marker }} {{ whole.stdout_lines | join('+') }} {{ learnt }}
          {{ pasted.given.flag }} {{ pasted.changed }}
          {{ broken.failed }} {{ broken.rc }} {{ broken.module_stderr | trim }}
