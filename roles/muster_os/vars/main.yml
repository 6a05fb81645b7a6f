kube_pod_subnets: "{{ (kube_configuration.networking.podSubnet | default('')).split(',') | map('trim') | select | list }}"
