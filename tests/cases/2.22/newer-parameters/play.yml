- hosts: a
  gather_facts: false
  tasks:
    - copy: {content: "x\n", dest: "{{ out }}/file"}
    - find: {paths: "{{ out }}", get_checksum: true, checksum_algorithm: md5}
      register: found
    - stat: {path: "{{ out }}/file", get_selinux_context: true}
      register: looked
    - setup: {gather_subset: ["!all", "!min", distribution]}
    - copy:
        dest: "{{ out }}/seen"
        content: |
          {{ found.files[0].checksum }} {{ 'selinux_context' in looked.stat }}
          {{ 'distribution_cpe_name' in ansible_facts }}
