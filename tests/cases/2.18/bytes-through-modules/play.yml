# By default Ansible fails a task whose result is not UTF-8; ansible.cfg turns that off.
- hosts: a
  gather_facts: false
  vars: {key: "{{ '/u2AAXo=' | b64decode }}"}
  tasks:
    - command: cat {{ playbook_dir }}/files/latin1.conf
      register: printed
    - raw: cat {{ playbook_dir }}/files/latin1.conf
      register: raw
    - slurp: {src: "{{ playbook_dir }}/files/latin1.conf"}
      register: slurped
    - set_fact: {stored: "{{ slurped.content | b64decode }}"}
    - copy: {dest: "{{ out }}/{{ item.key }}", content: "{{ item.value }}"}
      loop: "{{ contents | dict2items }}"
      vars:
        contents:
          command: "{{ printed.stdout }}"
          raw: "{{ raw.stdout_lines[0] }}"
          slurp: "{{ stored }}"
          lookup: "{{ lookup('file', 'latin1.conf') | replace('old', 'new') }}"
          json: ["{{ key }}"]
    - copy: {dest: "{{ out }}/literal", content: !!binary /u2Aeg==}
    - shell: printf %s "$KEY" > {{ out }}/environment
      environment: {KEY: "{{ key }}"}
    - copy: {src: latin1.conf, dest: "{{ out }}/edited"}
    - lineinfile: {path: "{{ out }}/edited", regexp: ^name, line: name = Zoë}
      diff: true
    - replace: {path: "{{ out }}/edited", regexp: old, replace: né}
    - blockinfile: {path: "{{ out }}/edited", block: é}
    - shell: echo x > "{{ out }}/$(printf 'name\351')"
    - find: {paths: "{{ out }}", patterns: "name*"}
      register: found
    - copy: {dest: "{{ out }}/found", content: "{{ found.files[0].path | basename | to_json }}"}
    - shell: rm {{ out }}/name*
