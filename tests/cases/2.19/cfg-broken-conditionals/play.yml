- hosts: a
  gather_facts: false
  vars: {count: 2, none_left: [], word: "no", flag: true}
  tasks:
    - {debug: {msg: x}, when: count, register: number, ignore_errors: true}
    - {debug: {msg: x}, when: none_left, register: list, ignore_errors: true}
    - {debug: {msg: x}, when: word, register: text, ignore_errors: true}
    - {debug: {msg: x}, when: flag and count, register: last_operand, ignore_errors: true}
    - {debug: {msg: x}, when: count > 1, register: comparison, ignore_errors: true}
    - {debug: {msg: x}, when: "{{ flag }}", register: braces, ignore_errors: true}
    - {debug: {msg: x}, when: "{{ count }}", register: number_in_braces, ignore_errors: true}
    - {debug: {msg: x}, when: 1, register: literal, ignore_errors: true}
    - {debug: {msg: x}, when: [""], register: empty, ignore_errors: true}
    - {debug: {msg: x}, when: [null], register: nothing, ignore_errors: true}
    - {debug: {msg: x}, failed_when: none_left, register: verdict, ignore_errors: true}
    - {assert: {that: count}, register: assertion, ignore_errors: true}
    - copy:
        dest: "{{ out }}/outcomes"
        content: |
          {% for name in 'number list text last_operand comparison braces number_in_braces literal empty nothing verdict assertion'.split() %}
          {% set result = lookup('vars', name) %}
          {{ name }}: {{ 'failed' if result is failed else 'skipped' if result is skipped else 'ran' }}
          {% endfor %}
          {{ "was of type 'int'" in number.msg | default('') }}
