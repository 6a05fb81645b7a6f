# The loop takes turns, as muster_upgrade_step explains. Each host has one of its own.
- name: Restart the control planes, one at a time
  include_tasks: restart-one.yml
  loop: [["{{ inventory_hostname }}"]]
  loop_control: {loop_var: kube_turn}
  vars: {muster_turn: {nodes: "{{ kube_turn }}", of: "{{ ansible_play_hosts }}"}}
