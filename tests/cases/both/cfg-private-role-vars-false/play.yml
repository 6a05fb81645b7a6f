- hosts: a
  gather_facts: false
  tasks:
    - set_fact: {before: "{{ from_open | default('unseen') }}"}
    - include_role: {name: open}
    - include_role: {name: closed, public: false}
    - copy:
        dest: "{{ out }}/seen"
        content: "{{ before }} {{ from_open | default('unseen') }} {{ from_closed | default('unseen') }}\n"
