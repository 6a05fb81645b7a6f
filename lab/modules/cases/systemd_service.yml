given: |
  printf '[Service]\nExecStart=/bin/sleep 1d\nExecReload=/bin/touch /run/lab-reloaded\n[Install]\nWantedBy=multi-user.target\n' \
      >/usr/lib/systemd/system/lab.service
  cp /usr/lib/systemd/system/lab.service /usr/lib/systemd/system/lab@.service
  printf '[Service]\nType=oneshot\nExecStart=/bin/false\n' >/usr/lib/systemd/system/lab-broken.service
  systemctl daemon-reload
state: |
  for unit in lab lab@a lab-new; do systemctl show -p Id,LoadState,ActiveState,UnitFileState $unit; done
  show /run/lab-reloaded
# The rest of `status` holds times, process ids and the like.
differs: {"status.[!AUL]*": varies with the run, "status.Active[EF]*": times, "status.Assert*": times, status.After: unordered}
cases:
  - name: starts and enables
    task: {systemd_service: {name: lab, state: started, enabled: true}}
  - name: reloads
    task: {systemd: {name: lab.service, state: reloaded}}
    expect: always
  - name: restarts
    task: {service: {name: lab, state: restarted, sleep: 1}}
    expect: always
  - name: stops and disables
    task: {service: {name: lab, state: stopped, enabled: false}}
  - name: masks
    given: systemctl enable lab
    task: {systemd_service: {name: lab, masked: true}}
  - name: unmasks, and disables what that uncovers
    task: {systemd_service: {name: lab, masked: false, enabled: false}}
  - name: starts an instance of a template
    task: {systemd_service: {unit: lab@a, state: started, enabled: true}}
  - name: finds a new unit after a reload
    given: cp /usr/lib/systemd/system/lab.service /etc/systemd/system/lab-new.service
    task: {service: {name: lab-new, state: started, daemon_reload: true}}
  - name: a reload alone is no change
    task: {systemd_service: {daemon-reload: true}}
    expect: nothing
  - name: an unknown unit
    task: {service: {name: lab-none, state: stopped}}
    expect: fails
  - name: a unit that does not start
    task: {systemd_service: {name: lab-broken, state: started}}
    expect: fails
  - name: a pattern for a name
    task: {systemd_service: {name: lab*, state: started}}
    expect: fails
  - name: lists the services
    task: {service_facts: }
    expect: nothing
    differs: {"ansible_facts.services.lab-script*": another file's, "ansible_facts.services.[!lcs]*": the twin has more packages, "ansible_facts.services.systemd-*": started on demand}
