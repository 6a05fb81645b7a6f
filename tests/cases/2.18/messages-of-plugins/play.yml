- hosts: a
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ absent | mandatory('Set absent first') }}"}, register: own, ignore_errors: true}
    - {debug: {msg: "{{ 'x' | regex_escape('sql') }}"}, register: filter, ignore_errors: true}
    - {debug: {msg: "{{ 1 is failed }}"}, register: test, ignore_errors: true}
    - {debug: {msg: "{{ lookup('ini', 'port', file='once.ini', section='web') }}"}, register: section, ignore_errors: true}
    - {debug: {msg: "{{ lookup('ini', 'port', file='twice.ini', section='db') }}"}, register: twice, ignore_errors: true}
    - {debug: {msg: x}, with_sequence: end=2 step=1 by=2, register: unknown, ignore_errors: true}
    - {debug: {msg: "{{ [{'a': 1}] | unique(case_sensitive=false) }}"}, register: mappings, ignore_errors: true}
    - {debug: {msg: "{{ [{'a': [1]}] | unique(attribute='a') }}"}, register: lists, ignore_errors: true}
    - {debug: {msg: "{{ dict(a=1, a=2) }}"}, register: repeated, ignore_errors: true}
    - {debug: {msg: "{{ absent | mandatory }}"}, register: usual, ignore_errors: true}
    - {debug: {msg: "{{ lookup('ini', 'colour=red') }}"}, register: option, ignore_errors: true}
    - {debug: {msg: "{{ lookup('csvfile', 'a', file='absent.csv') }}"}, register: table, ignore_errors: true}
    - {pause: {seconds: soon}, register: duration, ignore_errors: true}
    - copy:
        dest: "{{ out }}/messages"
        content: |
          {% for result in [own, usual, filter, test, section] %}
          {{ result.msg }}
          {% endfor %}
          {{ "Duplicate option in 'twice.ini'" in twice.msg }}
          {{ unknown.msg.endswith("unrecognized arguments to with_sequence: ['step', 'by']") }}
          {{ 'cannot fall back' in mappings.msg }} {{ 'cannot fall back' in lists.msg }}
          {{ 'is not a valid option' in option.msg }}
          {{ 'No such file or directory' in table.msg }} {{ lookup('csvfile', 'a file=once.ini col=2, default=none') }}
          {{ 'keyword argument repeated: a' in repeated.msg }}
          {{ 'unable to convert to int' in duration.msg }}
