- hosts: all
  gather_facts: false
  roles: [top]
  tasks:
    - copy:
        dest: "{{ out }}/{{ inventory_hostname }}"
        content: "{{ ran | join(' ') }} of {{ ansible_role_names | sort | join(' ') }}\n"
