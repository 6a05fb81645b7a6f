given: rm -rf /srv/copy; mkdir -p /srv/copy
state: show /srv/copy
varies: [src]
cases:
  - name: writes text
    task: {copy: {content: "one\n", dest: /srv/copy/plain, owner: admin, mode: "u=rw,g=r,o="}}
  - name: a replaced file keeps its owner, mode and ACL
    given: setfacl -m nobody:r /srv/copy/plain
    state: show /srv/copy; getfacl -p /srv/copy/plain
    task: {copy: {content: "two\n", dest: /srv/copy/plain, validate: grep -q two %s}}
  - name: sets attributes alone
    task: {copy: {content: "two\n", dest: /srv/copy/plain, group: admin, mode: "02750"}}
  - name: leaves a file unless forced
    task: {copy: {content: "three\n", dest: /srv/copy/plain, force: false}}
    expect: nothing
  - name: a failed validation leaves the old file
    task: {copy: {content: "three\n", dest: /srv/copy/plain, validate: grep -q two %s}}
    expect: fails
  - name: writes through a link
    given: ln -s plain /srv/copy/link
    task: {copy: {content: "four\n", dest: /srv/copy/link, follow: true}}
  - name: replaces a link
    task: {copy: {content: "four\n", dest: /srv/copy/link}}
  - name: creates the folders of a destination with a final slash
    task: {copy: {src: tree/top.txt, dest: /srv/copy/a/b/, owner: admin, directory_mode: "0750", mode: preserve}}
  - name: copies a folder
    task: {copy: {src: tree, dest: /srv/copy/whole, mode: "0600", directory_mode: "0700"}}
  - name: copies a folder's contents
    task: {copy: {src: tree/, dest: /srv/copy/contents, owner: admin}}
  - name: copies a file on the node
    task: {copy: {src: /srv/copy/plain, dest: /srv/copy/a/b/top.txt, remote_src: true}}
  - name: copies a folder on the node
    task: {copy: {src: /srv/copy/whole/tree, dest: /srv/copy/a, remote_src: true, owner: admin}}
  - name: a missing folder
    task: {copy: {content: x, dest: /srv/copy/no/file}}
    expect: fails
  - name: a full disk leaves the old file
    given: mkdir -p /srv/small; mountpoint -q /srv/small || mount -t tmpfs -o size=16k tmpfs /srv/small; echo old >/srv/small/conf
    state: show /srv/small
    task: {copy: {content: "{{ 'x' * 200000 }}", dest: /srv/small/conf}}
    expect: fails
    shows: [No space left on device]
    differs: {msg: worded differently}
