given: |
  rpm --initdb
  # On forky it demands glibc, which here is no rpm.
  rm -f /etc/zypp/systemCheck
  rpm -qa 'lab-*' | xargs -r rpm --erase
state: |
  rpm -qa --qf '%{nevra}\n' 'lab-*' | sort
  show /etc/zypp/repos.d 2>/dev/null || true
varies: [stdout, cmd]
cases:
  - name: adds a repository
    given: /usr/lib/apt/apt-helper download-file http://files.lab.test/modules/key.asc /tmp/key.asc; rpm --import /tmp/key.asc
    task: {community.general.zypper_repository: {name: lab, repo: http://files.lab.test/modules/rpm, allow_unsigned_metadata: true}}
    no_twin: the twin's release of the module lacks allow_unsigned_metadata
    shows: [repo_gpgcheck=0]
  - name: changes it
    task: {community.general.zypper_repository: {name: lab, repo: http://files.lab.test/modules/rpm, description: The lab, priority: 50, disable_gpg_check: true}}
    differs: {"check:*": Ansible skips the task in check mode}
  - name: installs a version
    given: zypper --non-interactive refresh
    task: {community.general.zypper: {name: lab-tool=1.0}}
  - name: leaves an installed package as it is
    task: {package: {name: lab-tool, use: community.general.zypper}}
    expect: nothing
  - name: upgrades
    task: {community.general.zypper: {name: lab-tool, state: latest}}
  - name: installs what is required and not what is recommended
    task: {community.general.zypper: {name: [lab-app], update_cache: true}}
  - name: puts one package in another's place
    task: {community.general.zypper: {name: [lab-rival, -lab-tool]}}
  - name: installs from a URL
    task: {community.general.zypper: {name: http://files.lab.test/modules/unsigned/lab-unsigned-1.0.rpm, disable_gpg_check: true}}
  - name: removes with what it brought
    task: {community.general.zypper: {name: lab-app, state: absent, clean_deps: true}}
  - name: no such package
    task: {community.general.zypper: {name: lab-nowhere}}
    expect: fails
  - name: a requirement that nothing meets
    task: {community.general.zypper: {name: lab-broken}}
    expect: fails
    varies: [msg]
  - name: removes the repository
    task: {community.general.zypper_repository: {name: lab, state: absent}}
    differs: {"check:*": Ansible skips the task in check mode}
