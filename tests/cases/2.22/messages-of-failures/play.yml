- hosts: a
  gather_facts: false
  vars: {settings: {port: 1}}
  tasks:
    - {debug: {msg: "{{ absent }}"}, register: argument, ignore_errors: true}
    - {debug: {msg: x}, loop: "{{ absent }}", register: items, ignore_errors: true}
    - {assert: {that: absent}, register: assertion, ignore_errors: true}
    - {debug: {msg: x}, failed_when: absent, register: verdict, ignore_errors: true}
    - {ping: , become: "{{ absent }}", register: keyword, ignore_errors: true}
    - {ping: , environment: {A: "{{ absent }}"}, register: variables, ignore_errors: true}
    - {template: {src: absent.j2, dest: "{{ out }}/t"}, register: rendering, ignore_errors: true}
    - {template: {src: absent.j2, dest: "{{ out }}/t"}, register: excused, failed_when: false, ignore_errors: true}
    - copy:
        dest: "{{ out }}/messages"
        content: |
          {% for result in [argument, items, assertion, keyword, variables, rendering] %}
          {{ result.msg.splitlines()[0] }}
          {% endfor %}
          {{ verdict.failed_when_result.splitlines()[0] }}
          {{ excused is failed }}
