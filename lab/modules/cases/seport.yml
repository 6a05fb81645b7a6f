# SELinux is off on lab nodes, so these change Debian's policy on disk. muster's node has no semanage.
given: printf 'SELINUX=disabled\nSELINUXTYPE=default\n' >/etc/selinux/config
state: |
  checkpolicy -M -b -F -o /tmp/policy.conf /etc/selinux/default/policy/policy.* >/dev/null
  grep -E '^portcon .*(ssh|http)_port_t' /tmp/policy.conf | sort
  rm /tmp/policy.conf
cases:
  - name: finds a label of the policy's own
    task: {community.general.seport: {ports: 22, proto: tcp, setype: ssh_port_t, ignore_selinux_state: true}}
    expect: nothing
  - name: labels a port and a range
    task: {community.general.seport: {ports: [2222, 18000-18010], proto: tcp, setype: ssh_port_t, reload: false, ignore_selinux_state: true}}
  - name: gives one another type
    task: {community.general.seport: {ports: 2222, proto: tcp, setype: http_port_t, reload: false, ignore_selinux_state: true}}
  - name: removes a label
    task: {community.general.seport: {ports: 2222, proto: tcp, setype: http_port_t, state: absent, reload: false, ignore_selinux_state: true}}
  - name: no such type
    task: {community.general.seport: {ports: 2223, proto: tcp, setype: nothing_t, ignore_selinux_state: true}}
    expect: fails
    varies: [msg]
    differs: {"check:*": muster finds it in check mode too}
    shows: [must be a port type]
  - name: SELinux is off
    task: {community.general.seport: {ports: 2223, proto: tcp, setype: ssh_port_t}}
    expect: fails
