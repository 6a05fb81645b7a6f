# SELinux is off on lab nodes, so these change Debian's policy on disk.
given: printf 'SELINUX=disabled\nSELINUXTYPE=default\n' >/etc/selinux/config
state: |
  checkpolicy -M -b -F -o /tmp/policy.conf /etc/selinux/default/policy/policy.* >/dev/null
  grep '^bool httpd_can_network_connect ' /tmp/policy.conf
  rm /tmp/policy.conf
cases:
  - name: finds it off
    task: {ansible.posix.seboolean: {name: httpd_can_network_connect, state: false, persistent: true, ignore_selinux_state: true}}
    expect: nothing
  - name: stores it on
    task: {ansible.posix.seboolean: {name: httpd_can_network_connect, state: true, persistent: true, ignore_selinux_state: true}}
  - name: no such boolean
    task: {ansible.posix.seboolean: {name: nothing_here, state: true, persistent: true, ignore_selinux_state: true}}
    expect: fails
  - name: SELinux is off
    task: {ansible.posix.seboolean: {name: httpd_can_network_connect, state: true}}
    expect: fails
