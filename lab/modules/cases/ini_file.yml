given: rm -rf /srv/ini; mkdir -p /srv/ini; printf '[main]\r\n;color=no\r\nkeep=1\r\n\r\n[peer]\r\nid=1\r\n[peer]\r\nid=2' >/srv/ini/conf
state: show /srv/ini
cases:
  - name: takes over a commented option
    task: {community.general.ini_file: {path: /srv/ini/conf, section: main, option: color, value: always}}
  - name: leaves a line that differs only in spaces
    task: {community.general.ini_file: {path: /srv/ini/conf, section: main, option: keep, value: 1, ignore_spaces: true}}
    expect: nothing
  - name: sets several values
    task: {community.general.ini_file: {path: /srv/ini/conf, section: main, option: keep, values: [2, 3], no_extra_spaces: true}}
  - name: picks one of two sections by its values
    task: {community.general.ini_file: {path: /srv/ini/conf, section: peer, section_has_values: [{option: id, value: "2"}], option: up, allow_no_value: true}}
  - name: removes one value
    task: {community.general.ini_file: {path: /srv/ini/conf, section: main, option: keep, value: 2, exclusive: false, state: absent}}
  - name: removes a section
    task: {community.general.ini_file: {path: /srv/ini/conf, section: main, state: absent}}
  - name: creates a file
    task: {community.general.ini_file: {dest: /srv/ini/new/conf, section: a, option: b, value: c, mode: "0600"}}
