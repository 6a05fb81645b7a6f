- hosts: a
  gather_facts: false
  vars: {base: 8000, port: "{{ base + 1 }}", nothing: null, digits: "42", day: 2021-04-05}
  tasks:
    - set_fact:
        next: "{{ port + 1 }}"
        parsed: "{{ digits }}"
        kept: "{{ digits | string }}"
        word: "yes"
        none: "{{ nothing | default(1) }}"
        date: "{{ day }}"
        pair: "{{ base }},{{ port }}"
    - copy:
        dest: "{{ out }}/facts"
        content: "= {{ [next, parsed, kept, word, vars.none, date.year, pair] | to_json }}"
    - template: {src: t.j2, dest: "{{ out }}/file"}
    - copy: {dest: "{{ out }}/lookup", content: "{{ lookup('template', 't.j2') }}"}
    - lineinfile: {path: "{{ out }}/loop", create: true, line: "= {{ item + 1 }}"}
      loop: "{{ range(port, port + 2) }}"
      when: port > base
