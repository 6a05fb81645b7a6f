given: rm -rf /srv/file; mkdir -p /srv/file; echo x >/srv/file/plain; echo y >/srv/file/other
state: show /srv/file
cases:
  - name: creates folders, each with the attributes
    task: {file: {path: /srv/file/a/b, state: directory, owner: admin, mode: "0750"}}
  - name: sets a file's attributes
    task: {file: {path: /srv/file/plain, owner: "1234", group: admin, mode: "u+x,go-r"}}
  - name: sets attributes throughout a folder
    given: echo z >/srv/file/a/b/deep; ln -s /srv/file/other /srv/file/a/out
    task: {file: {path: /srv/file/a, recurse: true, follow: false, group: admin, mode: "g=rwX,o="}}
  - name: creates an empty file once
    task: {file: {path: /srv/file/empty, state: touch, access_time: preserve, modification_time: preserve, mode: "0600"}}
  - name: sets a time
    state: stat -c %Y /srv/file/empty
    task: {file: {path: /srv/file/empty, modification_time: "202001020304.05"}}
    varies: [diff]
  - name: links
    task: {file: {src: plain, dest: /srv/file/link, state: link}}
  - name: points a link elsewhere
    task: {file: {src: other, dest: /srv/file/link, state: link}}
  - name: will not turn a file into a link
    task: {file: {src: other, dest: /srv/file/empty, state: link}}
    expect: fails
  - name: does when forced
    task: {file: {src: other, dest: /srv/file/empty, state: link, force: true}}
  - name: makes a hard link
    task: {file: {src: /srv/file/other, dest: /srv/file/hard, state: hard}}
  - name: removes a link but not its target
    task: {file: {path: /srv/file/link, state: absent}}
  - name: removes a folder
    task: {file: {path: /srv/file/a, state: absent}}
    differs: {diff: "muster sorts the folder's contents"}
  - name: a missing file
    task: {file: {path: /srv/file/missing, mode: "0600"}}
    expect: fails
  - name: an unknown owner
    task: {file: {path: /srv/file/plain, owner: no-such-user}}
    expect: fails
