given: rm -rf /srv/assemble; mkdir -p /srv/assemble/parts; printf a >/srv/assemble/parts/1; echo b >/srv/assemble/parts/2; echo c >/srv/assemble/parts/.3
state: show /srv/assemble
cases:
  - name: joins the node's fragments
    task: {assemble: {src: /srv/assemble/parts, dest: /srv/assemble/whole, ignore_hidden: true, delimiter: "# --", mode: "0640"}}
    expect: unpredicted
  - name: joins the controller's
    task: {assemble: {src: parts, remote_src: false, dest: /srv/assemble/whole, regexp: '^[^.]*$'}}
    expect: unpredicted
    varies: [src]
    differs: {"again:src": no temporary file is made, "again:md5sum": only a change returns it}
