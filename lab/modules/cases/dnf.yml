needs_python: true
vars: {backend: dnf4, manager: dnf}
forky:
  vars: {backend: dnf5, manager: dnf5}
given: |
  mkdir -p /etc/yum.repos.d /etc/dnf/vars
  echo 1 >/etc/dnf/vars/releasever
  rpm --initdb
state: |
  rpm -qa --qf '%{nevra}\n' | sort
  show /etc/yum.repos.d
  ls /srv/downloads 2>/dev/null || true
cases:
  - name: adds a repository
    task: {yum_repository: {name: lab, description: The lab, baseurl: [http://files.lab.test/modules/rpm], gpgcheck: true, exclude: [a, b], mode: "0640"}}
  - name: adds another to the same file
    task: {yum_repository: {name: unsigned, file: lab, description: Not signed, baseurl: http://files.lab.test/modules/unsigned, enabled: false, cost: 5}}
  - name: refuses a key with another fingerprint
    task: {rpm_key: {key: http://files.lab.test/modules/key.asc, fingerprint: 0123456789ABCDEF}}
    expect: fails
    varies: [msg]
    shows: [does not match any key fingerprints]
  - name: imports a key
    task: {rpm_key: {key: http://files.lab.test/modules/key.asc, fingerprint: "{{ lookup('pipe', 'curl -fsS http://files.lab.test/modules/key.id') }}"}}
  - name: imports a second key
    task: {rpm_key: {key: http://files.lab.test/modules/other-key.asc}}
  - name: imports a key of version 6, which GnuPG cannot read
    task: {rpm_key: {key: http://files.lab.test/modules/v6-key.asc, fingerprint: AC6098E68F3BC58E4929F6663FE6467A6D2C59A10C5E250796EC199BCC2B1D29}}
  - name: removes the second key beside that one
    task: {rpm_key: {key: http://files.lab.test/modules/other-key.asc, state: absent}}
  - name: removes the key of version 6 by its id
    task: {rpm_key: {key: AC6098E68F3BC58E, state: absent}}
  - name: updates the metadata
    task: {dnf: {update_cache: true, use_backend: "{{ backend }}"}}
    expect: nothing
  - name: installs a version
    task: {dnf: {name: lab-tool-1.0, use_backend: "{{ backend }}"}}
  - name: leaves an installed package as it is
    task: {package: {name: lab-tool, use: "{{ manager }}"}}
    expect: nothing
  - name: meets a comparison
    task: {dnf: {name: lab-tool = 1.1, use_backend: "{{ backend }}"}}
  - name: lists the updates
    task: {dnf: {list: updates, use_backend: "{{ backend }}"}}
    expect: nothing
  - name: upgrades
    task: {yum: {name: lab-tool, state: latest, use_backend: "{{ backend }}"}}
  - name: does not downgrade unasked
    task: {dnf: {name: lab-tool-1.0, use_backend: "{{ backend }}"}}
    expect: nothing
    forky: {no_twin: ansible-core 2.18 downgrades with this libdnf5, shows: [lab-tool-2.0]}
  - name: downgrades when allowed
    task: {dnf: {name: lab-tool-1.0, allow_downgrade: true, use_backend: "{{ backend }}"}}
  - name: upgrades everything
    task: {dnf: {name: "*", state: latest, use_backend: "{{ backend }}"}}
  - name: installs none that is only to be upgraded
    task: {dnf: {name: lab-app, state: latest, update_only: true, use_backend: "{{ backend }}"}}
    expect: nothing
  - name: installs with a dependency and without recommendations
    task: {dnf: {name: lab-app, install_weak_deps: false, use_backend: "{{ backend }}"}}
    unordered: [results]
  - name: a name and a file that are provided
    task: {dnf: {name: [lab-virtual, /opt/lab-app], use_backend: "{{ backend }}"}}
    expect: nothing
  - name: lists the packages
    task: {package_facts: {manager: rpm}}
    expect: nothing
  - name: removes, with what is no longer needed
    task: {dnf: {name: lab-app, state: absent, autoremove: true, use_backend: "{{ backend }}"}}
    unordered: [results]
  - name: removes by pattern
    given: $(command -v dnf5 || echo dnf) -qy install lab-extra
    task: {dnf: {name: lab-ex*, state: removed, use_backend: "{{ backend }}"}}
    differs: {"again:results": Ansible adds a line for a pattern that matches nothing}
  - name: only downloads
    task: {dnf: {name: lab-extra, download_only: true, download_dir: /srv/downloads, use_backend: "{{ backend }}"}}
    expect: always
  - name: installs a file
    # dnf deletes its own downloads after a transaction.
    given: cp /srv/downloads/lab-extra-1.0.rpm /srv
    task: {dnf: {name: /srv/lab-extra-1.0.rpm, use_backend: "{{ backend }}"}}
  - name: refuses a package that is not signed
    task: {dnf: {name: lab-unsigned, enablerepo: unsigned, use_backend: "{{ backend }}"}}
    expect: fails
    varies: [msg]
    shows: [Failed to validate GPG signature, is not signed]
  - name: takes it from a URL when told not to check
    task: {dnf: {name: http://files.lab.test/modules/unsigned/lab-unsigned-1.0.rpm, disable_gpg_check: true, use_backend: "{{ backend }}"}}
    varies: [results.0]
    forky: {varies: []}
  - name: a conflict
    task: {dnf: {name: lab-rival, use_backend: "{{ backend }}"}}
    expect: fails
    varies: [msg]
    shows: [Depsolve Error occurred]
  - name: erases what conflicts when allowed
    task: {dnf: {name: lab-rival, allowerasing: true, use_backend: "{{ backend }}"}}
  - name: an unknown package keeps the others from being installed
    task: {dnf: {name: [lab-none, lab-app], use_backend: "{{ backend }}"}}
    expect: fails
  - name: skips what cannot be installed
    task: {dnf: {name: lab-broken, skip_broken: true, use_backend: "{{ backend }}"}}
    expect: nothing
  - name: lifts all exclusions
    given: printf '[main]\nexclude=lab-app\n' >/srv/dnf.conf
    task: {dnf: {name: lab-app, conf_file: /srv/dnf.conf, disable_excludes: all, use_backend: "{{ backend }}"}}
    unordered: [results]
  - name: removes a repository
    task: {yum_repository: {name: unsigned, file: lab, state: absent}}
  - name: removes the file with the last one
    task: {yum_repository: {name: lab, state: absent}}
