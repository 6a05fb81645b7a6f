# Handlers that notify, include, and have templated names; a notification from a loop or a block.
- hosts: a:b
  gather_facts: false
  vars: {unit: kubelet}
  pre_tasks:
    - notify: restart kubelet
      block:
        - raw: "true"
          changed_when: item == inventory_hostname
          loop: [a, z]
  tasks:
    - raw: echo "tasks" >> {{ out }}/{{ inventory_hostname }}
      notify: [bundle]
  handlers:
    - name: earlier
      raw: echo "earlier" >> {{ out }}/{{ inventory_hostname }}
    - name: restart {{ unit }}
      raw: echo "restart" >> {{ out }}/{{ inventory_hostname }}
      notify: [earlier, later]
    - name: bundle
      include_tasks: bundle.yml
    - name: later
      raw: echo "later" >> {{ out }}/{{ inventory_hostname }}
