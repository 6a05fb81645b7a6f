given: rm -rf /srv/command; mkdir -p /srv/command
state: show /srv/command
varies: [start, end, delta]
cases:
  - name: runs until its file exists
    task: {command: {cmd: touch "a b", chdir: /srv/command, creates: "a*"}}
  - name: a shell reads its input
    task: {shell: {cmd: cat >>log; echo said; echo warned >&2, chdir: /srv/command, stdin: text}}
    expect: runs
  - name: a script runs until its file exists
    task: {script: note.sh one 'two three', args: {chdir: /srv/command, creates: /srv/command/scripted}}
    differs: {stderr: Ansible's holds a notice from ssh, stderr_lines: as stderr}
  - name: a status other than 0
    task: {shell: exit 3}
    expect: fails
  - name: runs as another user, through sudo
    task: {command: id -un, become: true, become_user: nobody}
    expect: runs
