kubelet_port: 10250
kubelet_address: "{{ inventory_hostname }}:{{ kubelet_prot }}"
kubelet_url: https://{{ kubelet_address }}
