# script, wait_for and tempfile: arguments, guards, matches, messages and check mode.
- hosts: a
  gather_facts: false
  tasks:
    - script: say.sh one 'two three' $((2 + 2))
      environment: {GREETING: hello}
      register: said
    - script: {cmd: say.sh, executable: sh -e}
      environment: {STATUS: 3}
      register: refused
      ignore_errors: true
    - script: say.sh creates={{ out }}
      register: guarded
    - tempfile: {path: "{{ playbook_dir }}", prefix: log-, suffix: .txt}
      register: log
    - tempfile:
      check_mode: true
      register: pretended
    - lineinfile: {path: "{{ log.path }}", line: ready on port 80}
    - wait_for: {path: "{{ log.path }}", search_regex: '^ready on (\w+) (?P<number>\d+)$'}
      register: found
    - wait_for: {port: 1, state: stopped}
    - wait_for: {port: 1, state: drained}
    - wait_for: {port: 1, timeout: 1}
      register: late
      ignore_errors: true
    - copy:
        dest: "{{ out }}/results"
        content: |
          said {{ [said.stdout, said.rc, said.changed] | to_json }}
          refused {{ [refused.rc, refused.msg, refused.changed] | to_json }}
          guarded {{ [guarded.changed, guarded.msg] | to_json }}
          log {{ [log.mode, log.state, log.path is search('/log-\w+\.txt$'), pretended.skipped] | to_json }}
          found {{ [found.match_groups, found.match_groupdict] | to_json }}
          late {{ late.msg }}
