# 2.18 renders the author's braces again in some places, and a node's nowhere.
- hosts: a
  gather_facts: false
  vars:
    app: ledger
    plain: "{{ app }}"
    nested: "{{ '{{ app }}-staging' }}"
  tasks:
    - set_fact: {before_anything_unsafe: "{{ vars['plain'] }}"}
    - command: cat {{ playbook_dir }}/printed
      register: node
    - set_fact:
        stored: "{{ nested }}"
        boxed: {list: ["{{ nested }}"]}
        by_name: "{{ vars['plain'] }}"
        raw: "{% raw %}{{ app }}{% endraw %}"
        from_node: "{{ node.stdout }}"
        beside_node: "{{ node.stdout[:0] }}{{ nested }}"
        from_lookup: "{{ lookup('vars', 'nested') }}"
    - copy:
        dest: "{{ out }}/facts"
        content: |
          direct: {{ nested }} {{ vars['plain'] }}
          stored: {{ stored }} {{ boxed.list[0] }} {{ before_anything_unsafe }} {{ raw }}
          unsafe: {{ by_name }} {{ from_node }} {{ beside_node }} {{ from_lookup }}
    - copy: {dest: "{{ out }}/later", content: "{{ stored }}"}
      vars: {app: journal}
    - lineinfile: {path: "{{ out }}/loops", create: true, line: "loop {{ item }}"}
      loop: ["{{ nested }}", "{{ node.stdout }}"]
    - lineinfile: {path: "{{ out }}/loops", line: "with {{ item }}"}
      with_items: ["{{ nested }}"]
    - shell: echo "$OWN $NODE" > {{ out }}/environment
      environment: {OWN: "{{ nested }}", NODE: "{{ node.stdout }}"}
    - include_tasks: "{{ nested }}.yml"
    - copy: {dest: "{{ out }}/defaults"}
      module_defaults: {copy: {content: "{{ nested }}"}}
    - lineinfile: {path: "{{ out }}/loops", line: "found {{ item | basename }}"}
      with_first_found: ["{{ nested }}.yml"]
    - lineinfile: {path: "{{ out }}/loops", line: "nested {{ item | join(' ') }}"}
      with_nested: ["{{ '{{ [app] }}' }}", [x]]
    - debug: {msg: "{{ nested }}"}
      register: shown
    - set_fact: {registered: "{{ shown.msg }}"}
    - copy: {dest: "{{ out }}/registered", content: "{{ registered }}"}
      when: "'{{ nested }}' != 'ledger-staging'"
