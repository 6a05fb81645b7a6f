# Lab nodes cannot load modules, so this covers one that is built in, and the files for boot.
no_twin: Ansible fails on a kernel without /proc/modules
given: |
  mkdir -p /lib/modules/"$(uname -r)" /etc/modprobe.d /etc/modules-load.d
  echo kernel/net/lab.ko >/lib/modules/"$(uname -r)"/modules.builtin
state: grep -r lab /etc/modules-load.d /etc/modprobe.d || echo nowhere
cases:
  - name: a built-in module counts as loaded
    task: {community.general.modprobe: {name: lab}}
    expect: nothing
    shows: [nowhere]
  - name: loads it at boot
    task: {community.general.modprobe: {name: lab, params: a=1, persistent: present}}
    shows: ["/etc/modules-load.d/lab.conf:lab\n", "/etc/modprobe.d/lab.conf:options lab a=1\n"]
  - name: changes its parameters
    task: {community.general.modprobe: {name: lab, params: a=2, persistent: present}}
    shows: ["lab.conf:lab\n/etc/modprobe.d/lab.conf:options lab a=2\n"]
  - name: no longer loads it at boot
    task: {community.general.modprobe: {name: lab, persistent: absent}}
    shows: ["lab.conf:#lab\n", "lab.conf:#options lab a=2\n"]
  - name: an unknown module
    task: {community.general.modprobe: {name: lab_none}}
    expect: fails
    shows: [Module lab_none not found]
