# The editing modules on awkward files: CRLF, no final newline, duplicates, and anchors that repeat.
- hosts: a
  gather_facts: false
  vars:
    awkward: "a=1\r\n# anchor\nb=2\n# anchor\né\nb=2\nlast"
    lines:
      - {line: a=1}
      - {line: new, insertafter: anchor}
      - {line: new, insertafter: anchor, firstmatch: true}
      - {line: b=2, insertbefore: anchor, firstmatch: true}
      - {line: b=2, insertafter: anchor, firstmatch: true}
      - {line: new, insertbefore: BOF}
      - {line: new, insertafter: nowhere}
      - {line: last}
      - {line: b=3, regexp: ^b=}
      - {line: '\1=\g<2>0', regexp: '^(\w)=(\d)', backrefs: true, firstmatch: true}
      - {line: word, regexp: '^\w$'}
      - {line: b=2, state: absent}
      - {search_string: "# a", line: "# found"}
    blocks:
      - {block: x, insertafter: anchor}
      - {block: x, insertbefore: "(?m)b=2\n# anchor"}
      - {block: x, insertbefore: BOF, prepend_newline: true, append_newline: true}
      - {block: x, marker: "{mark}", marker_begin: b=2, marker_end: "# anchor"}
      - {state: absent}
  tasks:
    - copy: {content: "{{ awkward }}", dest: "{{ out }}/{{ item }}"}
      loop: "{{ range((lines + blocks) | length) | list }}"
    - lineinfile: "{{ item | combine({'path': out ~ '/' ~ index}) }}"
      loop: "{{ lines }}"
      loop_control: {index_var: index}
      register: by_line
    - blockinfile: "{{ item | combine({'path': out ~ '/' ~ (index + lines | length)}) }}"
      loop: "{{ blocks }}"
      loop_control: {index_var: index}
      register: by_block
    - copy:
        content: "{{ (by_line.results + by_block.results) | map(attribute='msg') | join('\n') }}"
        dest: "{{ out }}/messages"
