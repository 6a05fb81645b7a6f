# SELinux is off on lab nodes, so this covers the configuration file alone.
given: |
  mkdir -p /etc/selinux/targeted/policy /etc/selinux/mls/policy
  printf '# ours\nSELINUX=disabled\nSELINUXTYPE=targeted\n' >/etc/selinux/config
state: show /etc/selinux/config
cases:
  - name: turns it on at the next boot
    task: {ansible.posix.selinux: {policy: targeted, state: permissive}}
  - name: turns it off
    task: {ansible.posix.selinux: {state: disabled}}
  - name: changes the policy
    task: {ansible.posix.selinux: {policy: mls, state: disabled}}
    varies: ["apply:msg"]
  - name: needs a policy
    task: {ansible.posix.selinux: {state: enforcing}}
    expect: fails
