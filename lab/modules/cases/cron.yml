given: useradd -u 4500 timed; echo '5 4 * * * nameless' | crontab -u timed -
state: |
  crontab -l 2>&1 || true
  crontab -u timed -l
  show /etc/cron.d/lab
cases:
  - name: adds a job
    task: {cron: {name: back up, minute: 15, hour: 3, job: /bin/true >/dev/null}}
  - name: changes and disables it
    task: {cron: {name: back up, special_time: daily, job: /bin/true, disabled: true, backup: true}}
    varies: [backup_file]
  - name: adds a variable
    task: {cron: {name: PATH, env: true, value: /bin}}
  - name: adds one after another
    task: {cron: {name: MAILTO, env: true, value: "", insertafter: PATH}}
  - name: removes a job
    task: {cron: {name: back up, state: absent}}
  - name: names a job that is there already
    task: {cron: {name: adopted, user: timed, minute: 5, hour: 4, job: nameless}}
  - name: writes a file of its own
    task: {cron: {name: tidy, cron_file: lab, user: root, dow: 1, job: /bin/true}}
  - name: removes the file with its last job
    task: {cron: {name: tidy, cron_file: lab, state: absent}}
  - name: a time that cron refuses
    task: {cron: {name: odd, minute: 99, job: /bin/true}}
    expect: fails
    varies: [msg]
    shows: [bad minute]
  - name: a crontab that may not be read is not taken for an empty one
    given: echo timed >/etc/cron.deny
    state: grep -v "^# [(D]" /var/spool/cron/crontabs/timed
    task: {cron: {name: adopted, state: absent}, become: true, become_user: timed}
    expect: fails
    no_twin: Ansible reports that the job is absent
    shows: [Unable to read crontab, not allowed]
