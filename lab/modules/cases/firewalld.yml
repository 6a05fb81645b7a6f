needs_python: true
# While firewalld is stopped, Ansible drops a zone's <forward/> with any change, and muster keeps it.
given: |
  systemctl stop firewalld
  grep -v '<forward/>' /usr/lib/firewalld/zones/public.xml >/etc/firewalld/zones/public.xml
state: |
  show /etc/firewalld/zones/*.xml
  ! systemctl is-active -q firewalld || firewall-cmd --list-all-zones
cases:
  - name: stores a port while it is stopped
    task: {ansible.posix.firewalld: {port: 6443/tcp, permanent: true, offline: true, immediate: true, state: enabled}}
  - name: removes a service while it is stopped
    task: {ansible.posix.firewalld: {service: dhcpv6-client, permanent: true, offline: true, state: disabled}}
  - name: cannot change a firewall that is stopped
    task: {ansible.posix.firewalld: {port: 80/tcp, state: enabled}}
    expect: fails
    varies: [msg]
    shows: [not currently running]
  - name: adds a zone
    given: systemctl start firewalld
    task: {ansible.posix.firewalld: {zone: pods, permanent: true, state: present}}
  - name: sets its target
    task: {ansible.posix.firewalld: {zone: pods, target: ACCEPT, permanent: true, state: present}}
  - name: adds a source to both configurations
    given: firewall-cmd --reload
    task: {ansible.posix.firewalld: {zone: pods, source: 192.0.2.0/24, permanent: true, immediate: true, state: enabled}}
  - name: opens a range until the next reload
    task: {ansible.posix.firewalld: {port: 30000-32767/udp, state: enabled}}
  - name: allows a service
    task: {ansible.posix.firewalld: {service: etcd-client, permanent: true, immediate: true, state: enabled}}
  - name: adds a rich rule
    task: {ansible.posix.firewalld: {rich_rule: rule protocol value=vrrp accept, permanent: true, state: enabled}}
  - name: forwards a port
    task: {ansible.posix.firewalld: {port_forward: [{port: 443, proto: tcp, toport: 30443}], state: enabled}}
  - name: masquerades
    task: {ansible.posix.firewalld: {masquerade: true, zone: pods, state: enabled}}
  - name: binds an interface
    task: {ansible.posix.firewalld: {interface: cni0, zone: pods, permanent: true, immediate: true, state: enabled}}
  - name: no such service
    task: {ansible.posix.firewalld: {service: nothing-here, state: enabled}}
    expect: fails
    varies: [msg]
    shows: [INVALID_SERVICE]
  - name: a port without a protocol
    task: {ansible.posix.firewalld: {port: 80, state: enabled}}
    expect: fails
  - name: removes the zone
    given: systemctl stop firewalld
    task: {ansible.posix.firewalld: {zone: pods, permanent: true, offline: true, state: absent}}
