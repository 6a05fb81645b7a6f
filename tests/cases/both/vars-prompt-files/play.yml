# Without a terminal a prompt takes its default; vars_files may depend on the host.
- hosts: a:b
  gather_facts: false
  vars_prompt:
    - {name: colour, default: "{{ base }}ish"}
    - {name: out, default: overruled}
  vars: {base: green}
  vars_files:
    - ["{{ inventory_hostname }}.yml", other.yml]
  tasks:
    - raw: echo "{{ colour }} {{ source }} {{ ansible_connection }} {{ ansible_host }}" >> {{ out }}/{{ inventory_hostname }}
