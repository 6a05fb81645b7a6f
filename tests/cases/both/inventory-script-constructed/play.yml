# A script without _meta, a TOML file and the constructed plugin, read in order from one folder.
- hosts: all
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/{{ inventory_hostname }}"
        content: |
          groups: {{ group_names | join(' ') }}
          label: {{ label | default('unset') }}
          tier: {{ tier | default('unset') }}
          weight: {{ weight | default('unset') }}
          source: {{ inventory_file | basename }}
