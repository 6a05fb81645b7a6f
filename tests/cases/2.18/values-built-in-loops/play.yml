- hosts: a
  gather_facts: false
  vars:
    nested: [[1], [2]]
    table: {inner: {x: 1}, other: 2}
  tasks:
    - set_fact:
        list: "{{ list | default([]) + [item] }}"
        mapping: "{{ mapping | default({}) | combine({'k' ~ item % 45: item}) }}"
      loop: "{{ range(50) | list }}"
      register: built
    - set_fact:
        left: "{{ list + ['left'] }}"
        right: "{{ list + ['right'] + [0] }}"
        wider: "{{ mapping | combine({'new': 1}, {'k7': 'seven'}) }}"
    - set_fact: {last: "{{ item }}", cacheable: true}
      loop: [one, two, three]
      when: item != 'three'
    - block:
        - command: "{{ item }}"
          loop: [echo said, "false"]
      rescue:
        - set_fact: {rescued: "{{ ansible_failed_result.results | map(attribute='stdout') | list }}"}
    - copy:
        dest: "{{ out }}/values"
        content: |
          {{ list[-2:] }} {{ left[-2:] }} {{ right[-3:] }} {{ last }} {{ ansible_facts.last }} {{ rescued }}
          {{ built.results[39].ansible_facts.list[-1] }} {{ built.results[39].ansible_facts.mapping | length }}
          {{ mapping | length }} {{ mapping.k3 }} {{ mapping.k7 }} {{ wider.k7 }} {{ (wider | list)[-2:] }}
          {{ [{'a': 1, 'b': [2]}, {'b': [2.0], 'a': true}, {'a': 1}, [1], [1.0], [[1]]] | unique }}
          {{ [{'a': 1}, {'a': 2}] | difference([{'a': 2.0}]) }}
          {% set sum = nested + [[3]] %}
          {% set _ = nested[0].append('both') %}
          {% set _ = nested.append('first only') %}
          {% set _ = sum.append('second only') %}
          {{ nested }} {{ sum }}
          {% set more = table | combine({'new': 3}) %}
          {% set _ = table.inner.update(y='both') %}
          {% set _ = table.update(other='first only') %}
          {% set _ = more.pop('new') %}
          {{ table }} {{ more }}
