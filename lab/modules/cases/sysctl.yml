given: |
  printf '# ours\nnet.ipv4.ip_default_ttl = 64\n' >/etc/sysctl.conf
  sysctl -qw net.ipv4.ip_forward=0 net.ipv4.tcp_syn_retries=6
  rm -f /etc/sysctl.d/lab*
state: |
  show /etc/sysctl.conf /etc/sysctl.d/lab.conf
  sysctl net.ipv4.ip_forward net.ipv4.tcp_syn_retries net.ipv4.ip_local_port_range
cases:
  - name: stores and loads a value
    task: {ansible.posix.sysctl: {name: net.ipv4.ip_forward, value: true}}
  - name: corrects a running value that has drifted
    given: sysctl -qw net.ipv4.ip_forward=0
    task: {ansible.posix.sysctl: {name: net.ipv4.ip_forward, value: "1"}}
  - name: stores without loading
    task: {ansible.posix.sysctl: {key: net.ipv4.tcp_syn_retries, val: 3, reload: false, sysctl_file: /etc/sysctl.d/lab.conf}}
  - name: sets a value of several words directly
    task: {ansible.posix.sysctl: {name: net.ipv4.ip_local_port_range, value: 20000 60000, sysctl_set: true, reload: false}}
  - name: removes a setting
    task: {ansible.posix.sysctl: {name: net.ipv4.ip_forward, state: absent}}
  - name: writes through a link
    given: ln -s ../sysctl.conf /etc/sysctl.d/lab-link.conf
    task: {ansible.posix.sysctl: {name: net.ipv4.ip_forward, value: 0, sysctl_file: /etc/sysctl.d/lab-link.conf}}
  - name: a key that the kernel lacks is a change every time
    task: {ansible.posix.sysctl: {name: net.ipv4.no_such_key, value: 1, ignoreerrors: true}}
    expect: always
  - name: a value that the kernel refuses
    task: {ansible.posix.sysctl: {name: net.ipv4.tcp_syn_retries, value: many, sysctl_set: true}}
    expect: fails
  - name: no value
    task: {ansible.posix.sysctl: {name: net.ipv4.ip_forward}}
    expect: fails
