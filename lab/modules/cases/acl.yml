given: |
  mkdir -p /srv/acl/below
  touch /srv/acl/file /srv/acl/below/deep '/srv/acl/-odd name'
state: getfacl --absolute-names --recursive /srv/acl | paste -s | sed 's/\t\t/\n/g' | sort
cases:
  - name: reads the list
    task: {ansible.posix.acl: {path: /srv/acl/file}}
    expect: nothing
  - name: adds a user
    task: {ansible.posix.acl: {path: /srv/acl/file, entity: daemon, etype: user, permissions: r, state: present}}
  - name: changes the permissions
    task: {ansible.posix.acl: {name: /srv/acl/file, entry: "user:daemon:rw-", state: present}}
  - name: leaves the mask alone
    task: {ansible.posix.acl: {path: /srv/acl/file, entity: adm, etype: group, permissions: rwx, recalculate_mask: no_mask, state: present}}
  - name: takes an odd name
    task: {ansible.posix.acl: {path: /srv/acl/-odd name, entity: 1234, etype: user, permissions: x, state: present}}
  - name: sets a default
    task: {ansible.posix.acl: {path: /srv/acl, entity: adm, etype: group, permissions: rX, default: true, state: present}}
  - name: goes through a tree
    task: {ansible.posix.acl: {path: /srv/acl/below, entity: bin, etype: user, permissions: rX, recursive: true, state: present}}
    unordered: [acl]
  - name: removes an entry
    task: {ansible.posix.acl: {path: /srv/acl/file, entity: daemon, etype: user, state: absent}}
  - name: removes a default
    task: {ansible.posix.acl: {path: /srv/acl, entry: "default:group:adm", state: absent}}
  - name: no such file
    task: {ansible.posix.acl: {path: /srv/acl/missing}}
    expect: fails
  - name: permissions to remove
    task: {ansible.posix.acl: {path: /srv/acl/file, entity: adm, etype: group, permissions: r, state: absent}}
    expect: fails
  - name: no such user
    task: {ansible.posix.acl: {path: /srv/acl/file, entity: nobody-here, etype: user, permissions: r, state: present}}
    expect: fails
    varies: [msg, cmd]
    shows: [Invalid argument]
