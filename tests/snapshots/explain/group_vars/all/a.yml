port: 80
domain: example.test
url: "https://{{ inventory_hostname }}.{{ domain }}:{{ port }}"
kernel: "{{ ansible_facts.kernel }}"
