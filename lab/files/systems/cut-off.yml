# The command cuts its own connection, and goes on until logind has removed the session.
- hosts: all
  gather_facts: false
  tasks:
    - shell: |
        set -e
        echo once >>/tmp/ran-$(id -un)
        session=$(loginctl list-sessions --no-legend | awk '$3 == "admin" && $6 == "user" { print $1 }')
        sudo kill $(sudo ss -Htnp state established 'sport = :22' | grep -oP 'pid=\K\d+') || true
        while loginctl show-session "$session" >/dev/null 2>&1; do sleep 0.2; done
        cat /tmp/ran-$(id -un)
      timeout: 60
      register: ran
      failed_when: ran.stdout | default('') != 'once'
