# With throttle 1, hosts come one at a time in the play's order.
- hosts: all
  order: reverse_sorted
  gather_facts: false
  tasks:
    - raw: echo "{{ inventory_hostname }} {{ ansible_play_batch }}" >> {{ out }}/log
      throttle: 1
- hosts: [b, a]
  order: reverse_inventory
  serial: 1
  gather_facts: false
  tasks:
    - raw: echo "{{ inventory_hostname }} {{ ansible_play_hosts_all }}" >> {{ out }}/log
