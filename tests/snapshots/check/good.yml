- hosts: web
  tasks:
    - command: hostname
      register: found
    - set_fact: {names: "{{ [found.stdout, web_domain] }}"}
    - debug:
        msg: "{% for name in names %}{{ name }} {{ loop.index }} {{ suffix | default('') }}{% endfor %}"
    - debug: {msg: "{{ optional }} {{ ansible_facts.kernel }}"}
      when: optional is defined
    - include_tasks: "{{ lookup('pipe', 'touch touched') }}"
    - include_tasks: again.yml
