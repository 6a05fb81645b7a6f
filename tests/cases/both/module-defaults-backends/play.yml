# Each default is one that its module refuses, so nothing is ever installed or started.
- hosts: a
  gather_facts: false
  check_mode: true
  ignore_errors: true
  module_defaults:
    ansible.builtin.apt: {from_apt_defaults: true}
    ansible.builtin.systemd: {state: from_systemd_defaults}
  tasks:
    - package: {name: absent-everywhere}
      vars: {ansible_package_use: apt}
      register: by_variable
    - service: {name: absent-everywhere, use: systemd}
      register: by_parameter
    - copy:
        dest: "{{ out }}/reached"
        content: "{{ 'from_apt_defaults' in by_variable.msg }} {{ 'from_systemd_defaults' in by_parameter.msg }}\n"
      check_mode: false
