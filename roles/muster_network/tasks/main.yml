- name: Give each node a bridge, and routes to the others' bridges
  # Until they have really joined, new nodes have no subnets to show.
  when: not (ansible_check_mode and kube_plan.newcomers | length > 0)
  vars: {muster_step: Set up the bridge network}
  block:
    - name: Wait for each new node's pod subnet
      kube_wait_node:
        node: "{{ kube_host.node_name }}"
        state: has_pod_subnet
        wait: "{{ kube_wait_seconds }}"
      delegate_to: "{{ kube_admin }}"
      when: kube_host.network_configs | length == 0 or inventory_hostname in kube_plan.newcomers

    - name: Read the subnets
      kube_cluster_info:
      delegate_to: "{{ kube_admin }}"
      run_once: true
      register: kube_cluster

    - name: Make the network's folders
      file:
        path: "{{ item }}"
        state: directory
      loop: [/etc/cni/net.d, /usr/local/sbin]

    # The bridge comes last: it makes the node Ready.
    - name: Write the routes and the bridge
      template:
        src: "{{ item.path | basename }}.j2"
        dest: "{{ item.path }}"
        mode: "{{ item.mode }}"
      loop:
        - {path: /usr/local/sbin/muster-pod-routes, mode: "0755"}
        - {path: /etc/systemd/system/muster-pod-routes.service, mode: "0644"}
        - {path: /etc/cni/net.d/10-muster-bridge.conflist, mode: "0644"}
      loop_control:
        label: "{{ item.path }}"

    - name: Set the routes now
      command: /usr/local/sbin/muster-pod-routes
      register: kube_routes
      changed_when: kube_routes.stdout | length > 0

    - name: Set the routes at boot
      systemd_service:
        name: muster-pod-routes
        enabled: true
        daemon_reload: true
      register: kube_routes_service

    # Not `started`: an earlier muster's service counts as that after it has ended.
    - name: Put the routes back whenever they go
      systemd_service:
        name: muster-pod-routes
        state: restarted
      when: kube_routes_service.status.SubState | default('') != 'running'

    - name: Warn that the other nodes lack routes to the new ones
      debug:
        msg: Pods elsewhere cannot reach the new nodes until install.yml runs without --limit.
      run_once: true
      when: kube_plan.newcomers | length > 0 and kube_cluster.nodes | length > ansible_play_hosts | length
