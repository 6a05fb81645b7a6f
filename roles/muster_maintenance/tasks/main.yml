# Does the work.yml of the role kube_work_role on each drained node. The loop takes turns, as
# muster_upgrade_step explains.
- name: Go through the nodes
  include_tasks: turn.yml
  loop: "{{ [] if ansible_check_mode else kube_maintenance.turns | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  vars: {muster_turn: {nodes: "{{ kube_turn }}", of: "{{ kube_maintenance.turns | flatten }}"}}

- import_role: {name: muster_turn}
