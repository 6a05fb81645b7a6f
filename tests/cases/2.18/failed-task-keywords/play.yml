- hosts: a
  gather_facts: false
  vars: {app: ledger}
  tasks:
    - block:
        - name: Start {{ app }}
          command: "false {{ app }}"
          become_user: "{{ app }}"
          when: app == 'ledger'
          tags: [start]
      rescue:
        - copy:
            dest: "{{ out }}/task"
            content: |
              {{ ansible_failed_task.args._raw_params }}
              {% for key in ['name', 'action', 'become_user', 'when', 'tags', 'delegate_to', 'no_log', 'loop', 'until'] %}
              {{ key }}: {{ ansible_failed_task[key] | to_json }}
              {% endfor %}
