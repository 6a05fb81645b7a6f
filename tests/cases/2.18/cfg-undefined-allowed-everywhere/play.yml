- hosts: a
  gather_facts: false
  vars: {known: 1, inner: "<{{ later }}>"}
  tasks:
    - copy: {dest: "{{ out }}/through", content: "{{ known }} {{ inner }} {{ inner is defined }}"}
    - copy: {dest: "{{ out }}/whole", content: "{{ known }} {{ later.x }}"}
    - template: {src: t.j2, dest: "{{ out }}/file"}
    - copy: {dest: "{{ out }}/lookup", content: "{{ lookup('template', 't.j2') }}"}
    - set_fact: {stored: "{{ later }}!"}
    - copy: {dest: "{{ out }}/stored", content: "{{ stored }}"}
      vars: {later: now}
    - copy: {dest: "{{ out }}/condition", content: x}
      when: later == 1
      ignore_errors: true
    - copy: {dest: "{{ out }}/loop", content: x}
      loop: "{{ later }}"
      ignore_errors: true
    - copy: {dest: "{{ out }}/with", content: "{{ item }}"}
      with_items: "{{ later }}"
      ignore_errors: true
