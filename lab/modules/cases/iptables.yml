state: for table in filter nat; do iptables -t $table -S; done; ip6tables -S
cases:
  - name: creates a chain
    task: {iptables: {chain: LAB, chain_management: true}}
  - name: appends a rule
    task: {iptables: {chain: LAB, protocol: tcp, source: "!192.0.2.0/24", destination_port: 6443, ctstate: NEW, jump: ACCEPT, comment: the API}}
  - name: inserts a rule
    task: {iptables: {chain: LAB, action: insert, protocol: tcp, destination_ports: [80, "8000:8080"], syn: match, reject_with: tcp-reset}}
  - name: matches flags at a position
    task: {iptables: {chain: LAB, action: insert, rule_num: 2, protocol: tcp, tcp_flags: {flags: ALL, flags_set: [ACK, RST]}, jump: DROP}}
  - name: translates addresses
    task: {iptables: {table: nat, chain: PREROUTING, in_interface: lab0, jump: DNAT, to_destination: 192.0.2.9}}
  - name: adds an IPv6 rule
    task: {iptables: {chain: FORWARD, ip_version: ipv6, protocol: ipv6-icmp, icmp_type: echo-request, jump: ACCEPT}}
  - name: removes a rule
    task: {iptables: {table: nat, chain: PREROUTING, in_interface: lab0, jump: DNAT, to_destination: 192.0.2.9, state: absent}}
  - name: sets a policy
    task: {iptables: {chain: FORWARD, policy: DROP}}
  - name: flushes a table
    task: {iptables: {flush: true}}
    expect: always
  - name: deletes a chain
    task: {iptables: {chain: LAB, chain_management: true, state: absent}}
  - name: a chain that does not exist
    task: {iptables: {chain: NONE, jump: DROP}}
    expect: fails
    differs: {cmd: iptables is always told to wait for its lock}
  - name: both families at once
    task: {iptables: {chain: BOTH, ip_version: both, chain_management: true}}
    state: echo $(iptables -S | grep BOTH) $(ip6tables -S | grep BOTH)
    no_twin: ansible-core 2.18 takes one family
    shows: [-N BOTH -N BOTH]
