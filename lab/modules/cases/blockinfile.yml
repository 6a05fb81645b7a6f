given: rm -rf /srv/block; mkdir -p /srv/block; printf 'top\nbottom' >/srv/block/conf
state: show /srv/block
cases:
  - name: inserts a block with blank lines around it
    task: {blockinfile: {path: /srv/block/conf, block: "a\nb", insertafter: ^top, prepend_newline: true, append_newline: true}}
  - name: updates it
    task: {blockinfile: {path: /srv/block/conf, block: "c\n", mode: "0600"}}
  - name: adds a second at the end
    task: {blockinfile: {path: /srv/block/conf, block: d, marker: "; {mark} d", marker_end: STOP}}
  - name: removes the first
    task: {blockinfile: {path: /srv/block/conf, state: absent}}
  - name: creates a file
    task: {blockinfile: {path: /srv/block/new/conf, block: e, create: true}}
