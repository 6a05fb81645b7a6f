- hosts: a
  gather_facts: false
  vars: {day: 2021-04-05, text: yaml, pairs: "{{ ['a'] | zip([1]) }}", table: {a: 1, b: 2}}
  tasks:
    - set_fact: {stored: "{{ pairs }}", date: 2021-04-05, printed: "{{ day }}", safe: "{{ '<' ~ text }}"}
    - set_fact: {escaped: "{{ safe | e }}"}
    - command: echo x
      register: node
    - copy:
        dest: "{{ out }}/types"
        content: |
          pairs: {{ pairs }} {{ stored }}
          dates: {{ date.year }} {{ printed is string }}
          escaped: {{ escaped | e }}
          classes: {{ [text, given, inventory_hostname, node.stdout, safe] | map('type_debug') | join(' ') }}
    - lineinfile: {path: "{{ out }}/moment", create: true, line: 2021-04-05 06:07:08}
    - lineinfile: {path: "{{ out }}/loops", create: true, line: "= {{ item }}"}
      loop: "{{ table.items() }}"
    - lineinfile: {path: "{{ out }}/loops", line: "keys {{ item }}"}
      with_items: "{{ table.keys() }}"
    - lineinfile: {path: "{{ out }}/loops", line: "range {{ item }}"}
      with_items: "{{ range(2) }}"
    - lineinfile: {path: "{{ out }}/loops", line: "group {{ item[0] }} {{ item[1] | length }}"}
      loop: "{{ [table, table] | groupby('a') }}"
