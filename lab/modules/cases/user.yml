given: groupadd -g 4301 team-a; groupadd -g 4302 team-b
state: |
  for table in passwd shadow group; do getent $table | grep -E 'ann|bob|team-' || true; done
  find /home/ann /srv/homes -printf '%p %m %u:%g\n' 2>/dev/null | sort
cases:
  - name: adds a user
    task: {user: {name: ann, uid: 4310, comment: Ann O'Neill, shell: /bin/bash, groups: team-a, password: "$6$salt${{ 'a' * 85 }}.", expires: 2000000000}}
  - name: adds to the groups
    task: {user: {name: ann, groups: [4302], append: true}}
  - name: sets the groups
    task: {user: {name: ann, group: team-a, groups: team-b}}
  - name: leaves all groups
    task: {user: {name: ann, groups: ""}}
  - name: locks the password
    task: {user: {name: ann, password_lock: true}}
  - name: changes and unlocks it
    task: {user: {name: ann, password: "$6$salt${{ 'b' * 85 }}.", password_lock: false}}
  - name: keeps a password that is set only on creation
    task: {user: {name: ann, password: "$6$salt${{ 'c' * 85 }}.", update_password: on_create}}
    expect: nothing
  - name: sets the password's ageing, and lifts the expiry
    task: {user: {name: ann, password_expire_max: 90, password_expire_min: 1, password_expire_warn: 3, expires: -1}}
    # Its chage has no minimum age.
    forky: {task: {user: {name: ann, password_expire_max: 90, password_expire_warn: 3, expires: -1}}}
  - name: puts a mark in the password's place
    task: {user: {name: ann, password: "*************"}}
  - name: sets a locked password
    task: {user: {name: ann, password: "$6$salt${{ 'd' * 85 }}.", password_lock: true}}
  - name: makes a key pair with a passphrase
    task: {user: {name: ann, generate_ssh_key: true, ssh_key_type: ed25519, ssh_key_passphrase: open sesame}}
    state: |
      find /home/ann -path '*.ssh*' -printf '%p %m %u\n' | sort
      ssh-keygen -y -P 'open sesame' -f /home/ann/.ssh/id_ed25519 2>/dev/null | cut -d' ' -f1,3-
      ! ssh-keygen -y -P '' -f /home/ann/.ssh/id_ed25519 2>/dev/null
    varies: [ssh_fingerprint, ssh_public_key]
  - name: moves the home
    given: mkdir /srv/homes
    task: {user: {name: ann, home: /srv/homes/ann, move_home: true}}
  - name: makes a home that is missing
    given: rm -r /srv/homes/ann
    task: {user: {name: ann}}
  - name: adds a user whose home's parents are missing
    task: {user: {name: bob, uid: 4311, home: /srv/homes/deep/bob, group: team-b}}
    differs: {stderr: Ansible makes the home first and useradd remarks on it}
  - name: removes a user and the home
    task: {user: {name: bob, state: absent, remove: true}}
  - name: adds a system user without a home
    task: {user: {name: bob, uid: 431, system: true, create_home: false, group: team-b, shell: /usr/sbin/nologin}}
  - name: an unknown group
    task: {user: {name: ann, groups: team-c}}
    expect: fails
  - name: looks a user up
    task: {getent: {database: passwd, key: ann}}
    expect: nothing
  - name: looks up a key that is not there
    task: {getent: {database: group, key: team-c, fail_key: false}}
    expect: nothing
  - name: fails on a key that is not there
    task: {getent: {database: group, key: team-c}}
    expect: fails
