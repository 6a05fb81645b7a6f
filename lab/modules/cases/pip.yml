needs_python: true
given: |
  mkdir /srv/wheels
  for file in lab_tool-1.0-py3-none-any.whl lab_tool-2.0-py3-none-any.whl; do
      /usr/lib/apt/apt-helper download-file http://files.lab.test/modules/wheels/$file /srv/wheels/$file
  done
  printf '[global]\nno-index = true\nfind-links = /srv/wheels\ndisable-pip-version-check = true\n' >/etc/pip.conf
  echo lab-tool==1.0 >/srv/requirements.txt
state: find /srv/venv /usr/local/lib -name 'lab_tool*' -printf '%p %m\n' 2>/dev/null || true
varies: [stdout]
differs: {"check:cmd": a check runs other commands, "check:std*": a check runs other commands}
cases:
  - name: makes an environment and installs a version
    task: {pip: {name: lab-tool, version: "1.0", virtualenv: /srv/venv, virtualenv_command: python3 -m venv}}
  - name: a range that is met
    task: {pip: {name: "Lab_Tool<2,>=0.5", virtualenv: /srv/venv}}
    expect: nothing
  - name: a range that is not
    task: {pip: {name: lab-tool>1, virtualenv: venv, chdir: /srv, umask: "0077"}}
  - name: removes a package
    task: {pip: {name: lab-tool, state: absent, virtualenv: /srv/venv}}
  - name: installs requirements
    task: {pip: {requirements: /srv/requirements.txt, virtualenv: /srv/venv}}
  - name: upgrades
    task: {pip: {name: lab-tool, state: latest, executable: /srv/venv/bin/pip}}
  - name: leaves the system's Python alone
    task: {pip: {name: lab-tool}}
    expect: fails
    varies: [cmd]
  - name: changes it when allowed
    task: {pip: {name: lab-tool, break_system_packages: true}}
    varies: [cmd]
