given: rm -rf /srv/download; mkdir -p /srv/download
state: show /srv/download
varies: [src, elapsed]
cases:
  - name: downloads and verifies a file
    task: {get_url: {url: "http://files.lab.test/modules/tree/top.txt", dest: /srv/download/top, mode: "0700", checksum: "md5:facdca2fa68795a4937fd54f654c3f9d"}}
    differs: {checksum_src: "in check mode nothing is downloaded, and Ansible gives the checksum of nothing"}
  - name: sets its attributes without downloading
    task: {get_url: {url: "http://files.lab.test/modules/missing", dest: /srv/download/top, owner: admin, checksum: "md5:facdca2fa68795a4937fd54f654c3f9d"}}
  - name: a wrong checksum leaves the old file
    task: {get_url: {url: "http://files.lab.test/modules/tree/sub/leaf.txt", dest: /srv/download/top, checksum: "md5:00"}}
    expect: fails
    differs: {msg: names the URL rather than a temporary file, "check:checksum_src": nothing is downloaded}
  - name: a missing file
    task: {get_url: {url: "http://files.lab.test/modules/missing", dest: /srv/download/missing}}
    expect: fails
  - name: a name that only the node's NSS modules know
    given: grep -q '^hosts:.*myhostname' /etc/nsswitch.conf
    task: {get_url: {url: "http://_gateway/modules/tree/top.txt", dest: /srv/download/by-name, checksum: "md5:facdca2fa68795a4937fd54f654c3f9d"}}
    differs: {checksum_src: "in check mode nothing is downloaded, and Ansible gives the checksum of nothing"}
