given: rm -rf /srv/template; mkdir -p /srv/template
state: show /srv/template
varies: [src]
cases:
  - name: renders a file
    task: {template: {src: listen.conf.j2, dest: /srv/template/listen.conf, group: admin, mode: "0640"}}
  - name: takes other line ends and blocks
    task: {template: {src: listen.conf.j2, dest: /srv/template/listen.conf, newline_sequence: '\r\n', trim_blocks: false}}
  - name: names a file in a folder after the template
    task: {template: {src: listen.conf.j2, dest: /srv/template}}
