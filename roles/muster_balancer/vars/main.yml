# HOST:PORT of each API server, and of each that this run adds.
kube_api_servers: >-
  {{ (groups.kube_control_plane | map('extract', hostvars) | map(attribute='kube_api_server', default='') | list
  + kube_others | map(attribute='api_address') | list) | select | unique | sort }}
kube_api_hosts: "{{ kube_api_servers | map('regex_replace', ':[0-9]+$', '') | map('trim', '[]') | list }}"
kube_own_api_host: "{{ kube_api_hosts[kube_api_servers.index(kube_api_server)] }}"
kube_balancer_files: {haproxy: /etc/haproxy/muster.cfg, keepalived: /etc/keepalived/muster.conf}
