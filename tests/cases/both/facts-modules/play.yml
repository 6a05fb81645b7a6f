- hosts: a
  vars: {ansible_facts_modules: [ansible.builtin.package_facts]}
  tasks:
    - copy: {dest: "{{ out }}/a", content: "{{ 'packages' in ansible_facts }} {{ 'kernel' in ansible_facts }}\n"}
