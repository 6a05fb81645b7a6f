- hosts: a
  gather_facts: false
  tasks:
    - ping:
      loop: [{name: first}, {}]
      loop_control: {label: "{{ item.name }}"}
      register: labelled
      ignore_errors: true
    - copy: {dest: "{{ out }}/failed", content: "{{ labelled.results | map(attribute='failed') | join(' ') }}\n"}
