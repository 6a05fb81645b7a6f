kube_return: "{{ kube_plan.returns[inventory_hostname] }}"
kube_snapshot_copy: "{{ kube_backup_copies }}/{{ kube_plan.backup }}/{{ kube_plan.snapshot.holder }}/etcd.db"
kube_works: "{{ kube_plan.live and not (kube_host.plane and (kube_host.plane.stopped or kube_host.plane.api_trouble)) }}"
kube_own_turn: "{{ inventory_hostname if kube_works else 'all that are down' }}"
