# With no kubeconfig, kubeadm does not wait for an etcd that may have lost its quorum.
- name: Run kubeadm reset
  command:
    argv:
      - "{{ kube_paths.kubeadm }}"
      - reset
      - --force
      - --kubeconfig=/nonexistent
      - --cri-socket=unix://{{ kube_host.runtime_socket | default('/run/containerd/containerd.sock', true) }}
  environment: {LC_ALL: C}
  when: kube_host.membership != 'empty'

- name: Look for muster's own pod network
  stat:
    path: /usr/local/sbin/muster-pod-routes
  register: kube_routes_script

- name: Stop its service, which systemd would otherwise remember
  systemd_service:
    name: muster-pod-routes
    state: stopped
    enabled: false
  when: kube_routes_script.stat.exists

- name: Take its routes, rules and bridge away
  command: /usr/local/sbin/muster-pod-routes undo
  when: kube_routes_script.stat.exists

- name: Remove what kubeadm leaves
  file:
    path: "{{ item }}"
    state: absent
  loop:
    # etcd runs on while kubeadm empties its folder.
    - /var/lib/etcd/member
    # These hold copies of the cluster's keys and of its Secrets.
    - /etc/kubernetes/tmp
    - /var/lib/muster/backups
    - /var/lib/muster/saved
    - /etc/cni/net.d/10-muster-bridge.conflist
    - /run/cni-ipam
    - /usr/local/sbin/muster-pod-routes
    - /etc/systemd/system/muster-pod-routes.service

# kubeadm only warns of what it could not do.
- name: Check that the machine is empty
  kube_node_info:
    name: "{{ inventory_hostname }}"
  register: kube_now
  failed_when: kube_now is failed or (kube_now.host.membership != 'empty' and not ansible_check_mode)

- name: Name what another pod network has left
  debug:
    msg: Remove {{ kube_now.host.network_configs | join(', ') }} from /etc/cni/net.d, and reboot, before this machine joins again.
  when: kube_now.host.network_configs | length > 0 and not ansible_check_mode
