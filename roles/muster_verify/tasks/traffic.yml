- name: Find each node's pause image
  kube_pause_image:
    socket: "{{ kube_host.runtime_socket | default('/run/containerd/containerd.sock', true) }}"
  register: kube_pause

- name: Try the pod network with pods that last no longer than this
  vars:
    in_run: "{{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('kube_pause.image', 'defined') | list }}"
    images: "{{ dict(in_run | map(attribute='kube_self.host.node_name') | zip(in_run | map(attribute='kube_pause.image'))) }}"
  block:
    - name: Start a pod on each node
      kube_probe_pods:
        images: "{{ images }}"
        wait: "{{ kube_wait_seconds }}"
      delegate_to: "{{ kube_admin }}"
      run_once: true
      register: kube_probe_pods

    - name: Reach the other nodes' pods, and ask DNS
      kube_probe:
        node: "{{ kube_host.node_name }}"
        probes: "{{ kube_probe_pods.probes }}"
        dns: "{{ kube_probe_pods.has_dns }}"
        excuse: >-
          {{ 'that the nodes outside --limit have no routes to the new ones yet' if awaits_routes
          else 'a network policy: ' ~ kube_probe_pods.policy if kube_probe_pods.policy else omit }}
        wait: "{{ kube_wait_seconds }}"
      vars:
        awaits_routes: "{{ kube_plan.bridge | default(false) and not kube_has_every_node }}"
      register: kube_probed

  always:
    - name: Delete those pods
      kube_probe_pods:
        images: "{{ images }}"
        state: absent
        wait: "{{ kube_wait_seconds }}"
      delegate_to: "{{ kube_admin }}"
      run_once: true
