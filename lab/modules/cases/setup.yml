needs_python: true
given: |
  mkdir -p /etc/ansible/facts.d
  cd /etc/ansible/facts.d
  echo '{"a": [1, 2.5]}' >json.fact
  printf '[Site]\nRack = 7\n' >ini.fact
  echo 'neither' >broken.fact
  printf '#!/bin/sh\necho "{\\"from\\": \\"a script\\"}"\n' | install /dev/stdin script.fact
  ip link add lab-br address 02:00:00:00:09:01 type bridge
  ip link add lab-a address 02:00:00:00:09:02 master lab-br type veth peer name lab-b address 02:00:00:00:09:03
  ip address add 192.0.2.1/24 broadcast + dev lab-br
  ip address add 192.0.2.2/24 dev lab-br
  ip address add 198.51.100.1/25 label lab-br:vip dev lab-br
  ip address add 203.0.113.1 peer 203.0.113.2/32 dev lab-b
  ip address add 2001:db8::1/64 dev lab-br nodad
unordered: [ansible_facts.ansible_interfaces, ansible_facts.ansible_mounts, "*_tech_*"]
cases:
  - name: gathers everything
    task: {setup: }
    expect: nothing
    # What differs between two nodes, or from one moment to the next.
    varies:
      - "*.ansible_date_time.*"
      - "*.ansible_loadavg.*"
      - "*.ansible_uptime_seconds"
      - "*free*"
      - "*used"
      - "*_available"
      - "*.ansible_machine_id"
      - "*_public"
      - "*.ansible_all_ipv?_addresses"
      - "*.ansible_locally_reachable_ips.*"
      - "*.ansible_eth0.*address"
      - "*.ansible_default_ipv4.*address"
      - "*.ansible_env.SSH_*"
      - "*.ansible_env.XDG_SESSION_ID"
      - "*.ansible_mounts.*.options"
    differs:
      ansible_facts.ansible_env._: the shell that starts Ansible's Python sets it
      ansible_facts.ansible_python.executable: Ansible is told which to use
  - name: gathers a subset, filtered
    task: {setup: {gather_subset: "!all,!min,network", filter: ["ansible_lab*", distribution*]}}
    expect: nothing
  - name: an unknown subset
    task: {setup: {gather_subset: hardwear}}
    expect: fails
