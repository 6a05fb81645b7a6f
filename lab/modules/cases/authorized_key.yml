given: useradd -m -u 4400 keyed; mkdir /srv/keys; echo secret >/srv/keys/roots
state: show /home/keyed/.ssh /srv/keys
cases:
  - name: adds keys
    task: {ansible.posix.authorized_key: {user: keyed, key: "ssh-ed25519 AAAA ann\n# note\nssh-rsa BBBB\n"}}
  - name: changes a key's options and comment
    task: {ansible.posix.authorized_key: {user: keyed, key: ssh-ed25519 AAAA, key_options: 'no-pty,command="echo a, b"', comment: for backups}}
  - name: removes a key
    task: {ansible.posix.authorized_key: {user: keyed, key: ssh-rsa BBBB other comment, state: absent}}
  - name: keeps only the keys of a URL
    task: {ansible.posix.authorized_key: {user: keyed, key: http://files.lab.test/modules/authorized_keys, exclusive: true}}
  - name: writes another file
    task: {ansible.posix.authorized_key: {user: keyed, key: ssh-rsa BBBB, path: /srv/keys/keyed, manage_dir: false}}
  - name: text that is no key
    task: {ansible.posix.authorized_key: {user: keyed, key: not a key}}
    expect: fails
  - name: a user's link to a file of root's is not followed
    given: runuser -u keyed -- ln -sf /srv/keys/roots /home/keyed/.ssh/authorized_keys
    task: {ansible.posix.authorized_key: {user: keyed, key: ssh-rsa BBBB}}
    expect: fails
    no_twin: Ansible follows it
    shows: [which that user does not own]
