given: |
  /usr/lib/apt/apt-helper download-file http://files.lab.test/modules/key.asc /etc/apt/lab.asc
  echo 'deb [signed-by=/etc/apt/lab.asc] http://files.lab.test/modules/apt ./' >/etc/apt/sources.list
  rm -f /var/lib/apt/lists/*_* /etc/apt/sources.list.d/*
  touch -d yesterday /var/lib/apt/lists
state: |
  dpkg-query -W -f '${Package} ${Version} ${Status}\n' 'lab-*' 2>/dev/null | grep -v not-installed || true
  apt-mark showauto 'lab-*' | grep ^lab- || true
  ls /var/lib/apt/lists | grep modules || true
  grep -s . /srv/*.policy /usr/sbin/policy-rc.d || true
varies: [stdout, stderr, cache_update_time]
cases:
  - name: updates lists that are too old
    task: {apt: {update_cache: true, cache_valid_time: 3600}}
  - name: installs a version
    task: {apt: {name: lab-tool=1.0}}
  - name: leaves an installed package as it is
    task: {package: {name: lab-tool, state: present}}
    expect: nothing
  - name: follows a version pattern
    task: {apt: {pkg: lab-tool=1.*}}
  - name: holds a package
    task: {dpkg_selections: {name: lab-tool, selection: hold}}
  - name: does not change a held package
    task: {apt: {name: lab-tool, state: latest}}
    expect: fails
    varies: [msg]
    shows: [Held packages were changed]
    differs: {"cache_*": a failure says nothing of the lists}
  - name: changes it when allowed
    task: {apt: {name: lab-tool>=2, allow_change_held_packages: true}}
  - name: downgrades when allowed
    task: {apt: {name: lab-tool=1.0, allow_downgrade: true}}
  - name: upgrades everything
    task: {apt: {upgrade: dist}}
    varies: [msg]
  - name: installs none that is only to be upgraded
    task: {apt: {name: lab-app, only_upgrade: true, state: latest}}
    expect: nothing
  - name: installs without recommendations, keeping services from starting
    given: printf '#!/bin/sh\nexit 7\n' | install /dev/stdin /usr/sbin/policy-rc.d
    task: {apt: {name: [lab-app], install_recommends: false, policy_rc_d: 101}}
  - name: a virtual package that is provided
    given: rm /usr/sbin/policy-rc.d
    task: {apt: {name: lab-virtual}}
    expect: nothing
  - name: lists the packages
    task: {package_facts: {manager: apt}}
    expect: nothing
    differs: {"ansible_facts.packages.[!als]*": the twin has more packages, "ansible_facts.packages.lib*": the twin has more, "ansible_facts.packages.s[egq]*": the twin has more}
  - name: removes, keeping the configuration
    task: {package: {name: lab-app, state: absent}}
  - name: purges
    task: {apt: {name: lab-app, state: absent, purge: true}}
  - name: removes what is no longer needed
    given: apt-mark auto lab-lib
    task: {apt: {autoremove: true, purge: true}}
  - name: installs a file from a URL, with its dependency
    task: {apt: {deb: http://files.lab.test/modules/loose/lab-loose_2.0.deb}}
    varies: [diff]
  - name: does not go back to an older file
    task: {apt: {deb: http://files.lab.test/modules/loose/lab-loose_1.0.deb}}
    expect: fails
  - name: installs by pattern
    task: {apt: {name: lab-ex*}}
  - name: removes by pattern
    task: {apt: {name: lab-*, state: absent, purge: true}}
  - name: an unknown package
    task: {apt: {name: lab-none}}
    expect: fails
  - name: an unknown version
    task: {apt: {name: lab-app=9}}
    expect: fails
    differs: {"cache_*": a failure says nothing of the lists}
  - name: holding an unknown package
    task: {dpkg_selections: {name: lab-none, selection: hold}}
    expect: fails
