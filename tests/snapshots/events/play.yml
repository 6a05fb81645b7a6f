- name: <Nodes> & more
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Write
      lineinfile: {path: motd, line: <b>new</b>}
      check_mode: true
      diff: true
      run_once: true
      notify: Say so
    - name: Loop
      debug: {msg: "{{ item }}"}
      loop: ["</script>\e\x9b"]
      when: inventory_hostname == 'a'
    - name: Hidden
      set_fact: {kept: hunter2}
      no_log: true
    - block:
        - fail: {msg: not yet}
          retries: 1
          delay: 0
          when: inventory_hostname == 'a'
      rescue:
        - include_tasks: mend.yml
    - name: Misspelt
      debug: {msg: "{{ kpet }}"}
      when: inventory_hostname == 'b'
  handlers:
    - name: Say so
      ping:
