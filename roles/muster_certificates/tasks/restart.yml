- name: Restart the control planes, one at a time
  include_tasks: restart-one.yml
  loop: ["{{ inventory_hostname }}"]
  loop_control: {loop_var: kube_turn}
