port: 81
proxy: {host: squid, ports: [3128, 3129]}
stamp: "{{ lookup('pipe', 'touch touched') }}"
login: "admin:{{ sesame }}"
