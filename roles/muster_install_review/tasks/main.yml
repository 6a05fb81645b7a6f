# On the founder, since the endpoint is by default its address.
- name: Show the plan
  debug:
    msg: "{{ muster_plan }}"
  vars:
    muster_plan: "{{ lookup('template', 'plan.j2').splitlines() }}"
  when: inventory_hostname == kube_plan.founder | default(ansible_play_hosts[0], true)
