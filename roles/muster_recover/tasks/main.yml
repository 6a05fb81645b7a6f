# The others keep their data until the one that goes on has shown that it works.
- name: Make one member's data the cluster's
  when: kube_recovery.way == 'revive' and inventory_hostname == kube_recovery.keeper
  block:
    - name: Make its etcd a cluster of one
      kube_revive_etcd:

    - name: Wait for that etcd
      kube_wait_etcd:
        wait: "{{ kube_control_plane_seconds }}"

- name: Reset the hosts that are given up
  when: inventory_hostname in kube_recovery.wiped
  block:
    - import_role: {name: muster_reset}
    - import_role: {name: muster_uninstall}
