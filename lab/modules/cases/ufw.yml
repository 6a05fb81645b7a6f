needs_python: true
# The status shows whether the node forwards, which sysctl's cases change on the twin alone.
given: ufw --force reset >/dev/null; sysctl -qw net.ipv4.ip_forward=1
state: ufw status verbose; sed -n '/^### tuple/p' /etc/ufw/user.rules /etc/ufw/user6.rules; grep ^DEFAULT_ /etc/default/ufw
differs:
  commands: muster lists only the commands that change something
cases:
  - name: allows a port while it is off
    task: {community.general.ufw: {rule: allow, port: 22, proto: tcp}}
  - name: turns it on
    task: {community.general.ufw: {state: enabled}}
  - name: sets a policy
    task: {community.general.ufw: {default: reject, direction: incoming}}
  - name: sets the logging
    task: {community.general.ufw: {logging: "off"}}
  - name: allows a network, with a comment
    task: {community.general.ufw: {rule: allow, src: 192.0.2.0/24, port: "30000:32767", proto: udp, comment: node ports}}
  - name: puts a rule first
    task: {community.general.ufw: {rule: deny, src: 198.51.100.7, insert: 1}}
  - name: puts a rule first among those for IPv6
    task: {community.general.ufw: {rule: deny, src: "2001:db8::/32", insert: 0, insert_relative_to: first-ipv6}}
  - name: routes between interfaces
    task: {community.general.ufw: {rule: allow, route: true, interface_in: cni0, interface_out: lab0}}
  - name: allows an application on an interface
    task: {community.general.ufw: {rule: limit, name: OpenSSH, interface: lab0, direction: in}}
  - name: deletes a rule
    task: {community.general.ufw: {rule: deny, src: 198.51.100.7, delete: true}}
  - name: no such port
    task: {community.general.ufw: {rule: allow, port: 99999}}
    expect: fails
  - name: nothing to do
    task: {community.general.ufw: {port: 22}}
    expect: fails
  - name: turns it off
    task: {community.general.ufw: {state: disabled}}
