# Within a turn, one node's failure lets the others finish. No rescue catches a lost connection, so
# the run is stopped here instead, before anything else is disrupted.
- name: Stop if a node was lost in its turn
  fail:
    msg: >-
      {{ lost | join(', ') }} became unreachable while being upgraded, and may be cordoned still. Mend the
      cause and run {{ kube_playbook | default('upgrade.yml') }} again, which goes on from here.
  vars:
    lost: >-
      {{ ansible_play_hosts_all | difference(ansible_play_hosts) | map('extract', hostvars)
      | selectattr('kube_in_turn', 'defined') | selectattr('kube_in_turn') | map(attribute='inventory_hostname') | list }}
  when: lost | length > 0
  run_once: true
