given: rm -rf /srv/line; mkdir -p /srv/line; printf '# ports\nPort 22\ncaf\351\nlast' >/srv/line/conf
state: show /srv/line
cases:
  - name: replaces a line, and keeps bytes that are not UTF-8
    task: {lineinfile: {path: /srv/line/conf, regexp: ^Port, line: Port 2222}}
    no_twin: ansible-core 2.18 cannot return a diff that is not UTF-8
    shows: ["Port 2222$\ncafM-i$\nlast"]
  - name: creates a file and its folder
    given: rm /srv/line/conf
    task: {lineinfile: {path: /srv/line/new/conf, line: "a = 1", create: true, mode: "0600"}}
  - name: adds a line before another
    task: {lineinfile: {path: /srv/line/new/conf, line: "# top", insertbefore: ^a}}
  - name: uses groups
    task: {lineinfile: {path: /srv/line/new/conf, regexp: '^(a) = (\d)$', line: '\1: \2', backrefs: true}}
  - name: edits through a link
    given: ln -s new/conf /srv/line/link
    task: {lineinfile: {path: /srv/line/link, line: "b: 2", owner: admin}}
  - name: a failed validation leaves the old file
    task: {lineinfile: {path: /srv/line/new/conf, line: bad, validate: "false %s"}}
    expect: fails
  - name: removes lines
    task: {lineinfile: {path: /srv/line/new/conf, search_string: ":", state: absent}}
