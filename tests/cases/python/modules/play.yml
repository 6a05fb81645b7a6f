# Python modules from library/ and a collection, with the module_utils that they import.
- hosts: a
  gather_facts: false
  collections: [acme.tools]
  tasks:
    - greet: name=Zoë times=2 key=hunter2
      register: greeted
    - greet: {name: x}
      check_mode: true
      register: checked
    - greet: {nmae: x}
      register: misspelt
      ignore_errors: true
    - greet: {name: x, times: -1}
      register: crashed
      ignore_errors: true
    - acme.tools.weigh: text=four
      register: qualified
    - weigh: text=seven
      register: short
    - acme.tools.old_weigh: text=ab
      register: redirected
    - weigh: text=ab
      check_mode: true
      register: unsupported
    - weigh: text=abc
      async: 600
      poll: 1
      register: slow
    - copy:
        dest: "{{ out }}/a"
        content: |
          {{ greeted.text }}{{ greeted.changed }} {{ greeted.echoed }} {{ greeted.warnings | first }}
          {{ checked.changed }} {{ misspelt.msg }} {{ crashed.failed }}
          {{ qualified.weight }} {{ short.weight }} {{ redirected.weight }} {{ slow.weight }}
          {{ unsupported.skipped }}
