# kubespray's own roles, variables and templates, as far as they are the controller's work. It
# reaches no node: the inventory holds stand-ins for the facts.
- name: Check the inventory, and work out the addresses
  hosts: all
  gather_facts: false
  roles: [dynamic_groups, validate_inventory, network_facts]

- name: Work out what each node is given
  hosts: k8s_cluster
  gather_facts: false
  environment: "{{ proxy_disable_env }}"
  roles:
    - kubespray_defaults
    # These bring their variables, and each host passes over every one of their tasks.
    - { role: kubernetes/preinstall, when: false }
    - { role: container-engine/containerd, when: false }
    - { role: kubernetes/node, when: false }
    - { role: kubernetes/kubeadm, when: false }
  tasks:
    - name: Stand in for what one of those tasks would have registered
      set_fact:
        nginx_conf: { checksum: "{{ inventory_hostname | hash }}" }

    - name: Choose the downloads
      assert: { that: item.value.url is defined or item.value.repo is defined, quiet: true }
      loop: "{{ downloads | dict2items }}"
      loop_control: { label: "{{ item.key }}" }
      when:
        - item.value.enabled | bool
        - group_names | intersect(item.value.groups) | length > 0

    - name: Render the node's files
      assert:
        that: item.value in lookup('template', checkout ~ '/roles/' ~ item.key)
        quiet: true
      loop: "{{ what_each_holds | dict2items }}"
      vars:
        what_each_holds:
          container-engine/containerd/templates/config.toml.j2: "{{ pod_infra_image_repo }}"
          container-engine/containerd/templates/http-proxy.conf.j2: "{{ ip }}"
          kubernetes/kubeadm/templates/kubeadm-client.conf.j2: "{{ inventory_hostname }}"
          kubernetes/node/templates/kubelet-config.v1beta1.yaml.j2: "{{ dns_domain }}"
          kubernetes/node/templates/kubelet.env.v1beta1.j2: "{{ ip }}"
          kubernetes/node/templates/kubelet.service.j2: "{{ ip }}"
          kubernetes/node/templates/loadbalancer/nginx.conf.j2: "{{ first_kube_control_plane_address }}"
          kubernetes/node/templates/manifests/nginx-proxy.manifest.j2: "{{ nginx_image_repo }}"
