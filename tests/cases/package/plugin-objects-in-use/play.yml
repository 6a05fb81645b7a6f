# An object that a filter gives is still that object further along the expression.
- hosts: a
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/values"
        mode: "0644"
        content: |
          {% set net = '10.0.0.0/30' | network %}{% set one = '10.0.0.1' | address %}
          {{ one }} {{ one + 1 }} {{ one | int }} {{ one in net }} {{ net[2] }} {{ net.num_addresses }}
          {{ one < '10.0.0.9' | address }} {{ one == '10.0.0.1' }} {{ one == net[1] }} {{ one | kind }}
          {{ net.hosts() | map('string') | join(',') }} {{ net.supernet(new_prefix=24) }} {{ net | list | length }}
          {{ ['10.0.0.10', '10.0.0.9'] | map('address') | sort | join(',') }} {{ one.missing | default('none') }}
          {{ ('http://h:1/p' | parts)[1] }} {{ 'http://h:1/p' | parts | length }} {{ ('http://h:1/p' | parts).geturl() }}
          {{ '1.10' | exact * 3 }} {{ '1.5' | exact | float }} {{ ('2026-01-02' | day).year }} {{ 1 | pair }}
    - copy: {content: "{{ missing | shout }}", dest: "{{ out }}/never"}
      register: used
      ignore_errors: true
    - copy: {content: "{{ \"'missing' is undefined\" in used.msg }}\n", dest: "{{ out }}/undefined", mode: "0644"}
