- copy:
    dest: "{{ out }}/table.json"
    content: "{{ range(0, 300 * factor, factor) | list | to_json }}"
  run_once: true
- set_fact: {notes: "{{ notes + [table[item]] }}"}
  loop: [1, 2, 3]
