no_twin: Debian 13 has no apt-key, which Ansible's module runs
given: |
  for file in key.asc key.id other-key.asc; do
      /usr/lib/apt/apt-helper download-file http://files.lab.test/modules/$file /srv/$file
  done
state: |
  export GNUPGHOME=/run/lab-gnupg
  mkdir -p -m 700 $GNUPGHOME
  for file in /etc/apt/trusted.gpg.d/*.gpg /srv/ring.gpg; do
      echo "${file%/*}:" $([ ! -e "$file" ] || gpg -q --with-colons --show-keys "$file" | grep ^uid | cut -d: -f10 | grep lab.test)
  done
cases:
  - name: trusts a key from a URL
    task: {apt_key: {url: http://files.lab.test/modules/key.asc}}
    shows: ["trusted.gpg.d: key@lab.test"]
  - name: fetches nothing for an id that is trusted
    task: {apt_key: {id: "{{ lookup('pipe', 'curl -fsS http://files.lab.test/modules/key.id') }}", url: http://files.lab.test/none}}
    expect: nothing
    shows: ["trusted.gpg.d: key@lab.test"]
  - name: removes it by its short id
    task: {apt_key: {id: "0x{{ lookup('pipe', 'curl -fsS http://files.lab.test/modules/key.id')[-8:] }}", state: absent}}
    shows: ["trusted.gpg.d:\n"]
  - name: makes a keyring
    task: {apt_key: {file: /srv/key.asc, keyring: /srv/ring.gpg}}
    shows: ["/srv: key@lab.test\n"]
  - name: adds to it
    task: {apt_key: {file: /srv/other-key.asc, keyring: /srv/ring.gpg}}
    shows: ["/srv: key@lab.test other-key@lab.test"]
  - name: removes one key and keeps the other
    task: {apt_key: {file: /srv/key.asc, keyring: /srv/ring.gpg, state: absent}}
    shows: ["/srv: other-key@lab.test"]
  - name: refuses a key that is not the one named
    task: {apt_key: {id: 0123456789ABCDEF, file: /srv/key.asc}}
    expect: fails
    shows: [is not 0123456789ABCDEF]
