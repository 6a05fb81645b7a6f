# Sixty idle hosts make each of these costly enough to be kept.
- hosts: web
  gather_facts: false
  vars:
    addresses: "{{ groups.all | map('extract', hostvars, 'ip') | reject('eq', 'idle') | sort }}"
    others: "{{ groups.all | map('extract', hostvars, 'ip') | reject('in', ['idle', ip]) | sort }}"
    labels: "{{ groups.all | map('extract', hostvars) | selectattr('label', 'defined') | map(attribute='label') | sort }}"
    names: "{{ groups.all | map('extract', hostvars) | map('list') | flatten | select('match', 'late_') | unique }}"
    numbers: "{{ range(300) | list }}"
    table: "{{ lookup('file', out ~ '/table.json') | from_json }}"
  tasks:
    - include_tasks: note.yml
    - set_fact: {unrelated: 1}
    - include_tasks: note.yml
    - set_fact: {ip: changed}
      when: inventory_hostname == 'b'
    - include_tasks: note.yml
    - add_host: {name: d, ip: four, groups: crowd}
    - include_tasks: note.yml
    - include_vars: {file: "{{ 'large.yml' if inventory_hostname != 'c' else 'small.yml' }}"}
    - include_tasks: note.yml
    - include_vars: small.yml
      when: inventory_hostname == 'a'
    - set_fact: {late_name: 1}
      when: inventory_hostname == 'c'
    - include_tasks: note.yml
    - set_fact: {ip: delegated}
      delegate_to: h07
      delegate_facts: true
      run_once: true
    - include_tasks: note.yml

    - name: Write a file, and read it in a loop
      include_tasks: table.yml
      loop: [1, 2]
      loop_control: {loop_var: factor}

    - name: Change, in one template, what a kept part was made from
      set_fact:
        notes: "{{ notes + [after_append, shadowed] }}"
      vars:
        after_append: "{% if item == 3 %}{{ plain.append(1000) or '' }}{% endif %}{{ plain | map('abs') | sum }}"
        shadowed: "{% if item == 3 %}{% set plain = [1] %}{% endif %}{{ plain | map('abs') | sum }}"
        plain: "{{ numbers | list }}"
      loop: [0, 1, 2, 3]
    - copy: {dest: "{{ out }}/{{ inventory_hostname }}", content: "{{ notes | join('\n') }}\n"}
