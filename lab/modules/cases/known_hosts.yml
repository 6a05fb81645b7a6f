given: rm -rf /srv/ssh; mkdir -p /srv/ssh; echo 'other.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA' >/srv/ssh/known_hosts
state: show /srv/ssh/known_hosts
cases:
  - name: adds a key
    task: {known_hosts: {path: /srv/ssh/known_hosts, name: "[a.test]:2222", key: "[a.test]:2222 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB"}}
  - name: replaces the key of that type
    task: {known_hosts: {path: /srv/ssh/known_hosts, name: "[a.test]:2222", key: "[a.test]:2222 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAC"}}
  - name: removes a host
    task: {known_hosts: {path: /srv/ssh/known_hosts, name: other.test, state: absent}}
    differs: {diff: Ansible's shows no change}
  - name: a key for another host
    task: {known_hosts: {path: /srv/ssh/known_hosts, name: b.test, key: "c.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAC"}}
    expect: fails
