- hosts: a
  gather_facts: false
  module_defaults:
    ansible.builtin.lineinfile: {create: true, mode: "0640"}
    group/site.base.writers: {mode: "0600", dest: "{{ out }}/by-group"}
  tasks:
    - copy: {content: "copied\n"}
      register: copied
    - lineinfile: {line: added}
    - stat: {path: "{{ out }}/by-group"}
      register: edited
    - copy: {content: "inner\n"}
      module_defaults:
        group/site.base.writers: {dest: "{{ out }}/by-inner-group"}
    - copy: {content: "{{ copied.mode }} {{ edited.stat.mode }}\n", dest: "{{ out }}/modes"}
