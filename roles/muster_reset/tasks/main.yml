- name: Run kubeadm reset
  kubeadm_reset:
    stacked: "{{ kube_reset_plan.stacked | default(omit) }}"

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

- name: Forget the addresses that it gave to pods
  file:
    path: /run/cni-ipam
    state: absent
  when: kube_routes_script.stat.exists

- name: Close what muster opened in the firewall
  kube_firewall:
    state: absent

- name: Remove what kubeadm leaves
  file:
    path: "{{ item }}"
    state: absent
  loop:
    # These hold copies of the cluster's keys and of its Secrets.
    - /etc/kubernetes/tmp
    - /var/lib/muster/backups
    - /var/lib/muster/saved
    - /var/lib/muster/unfinished-join.json
    - /etc/cni/net.d/10-muster-bridge.conflist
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
