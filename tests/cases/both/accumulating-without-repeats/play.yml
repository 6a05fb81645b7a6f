# Long lists and mappings that a loop revises, with items that are new, repeated, and nearly so.
- hosts: a
  gather_facts: false
  tasks:
    - set_fact:
        joined: "{{ joined | default([]) | union(['n' ~ item % 45, 'n' ~ item % 45]) }}"
        names: "{{ (names | default([]) + ['n' ~ item % 45, 'n' ~ item % 7]) | unique }}"
        rows: "{{ (rows | default([]) + [{'n': item % 45}]) | unique | list }}"
        backwards: "{{ [item] + backwards | default([]) + ([item] if item % 9 == 0 else []) }}"
        numbers: "{{ numbers | default([]) | union([60 - item]) }}"
        table: "{{ table | default({}) | combine({'k' ~ item % 45: {'r' ~ item: item}}, recursive=true) }}"
      loop: "{{ range(60) | list }}"
    - set_fact:
        shorter: "{{ names }}"
        longer: "{{ (names + ['x']) | unique }}"
    - copy:
        dest: "{{ out }}/results.json"
        content: "{{ results | to_nice_json }}"
      vars:
        results:
          whole: "{{ [joined | sort, names, rows, numbers, backwards, table] }}"
          order: "{{ table | list }}"
          other case: "{{ [((names + ['N3', 'y', 'Y']) | unique)[44:], names | union(['N3']) | length] }}"
          case counts beside a list: "{{ ((names + ['N3', [1]]) | unique)[44:] }}"
          branches: "{{ [((longer + ['x', 'z']) | unique)[44:], ((shorter + ['z', 'x']) | unique)[44:]] }}"
          one first: "{{ [((['n3', 'w'] + names) | unique)[:6], (['p'] + (['q'] + names + ['r']))[::12]] }}"
          equal numbers: "{{ ((rows + [{'n': 1.0}, {'n': true}, {'n': 99}]) | unique)[44:] }}"
