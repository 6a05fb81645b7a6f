kube_return: "{{ kube_plan.returns[inventory_hostname] }}"
kube_snapshot_copy: "{{ kube_backup_copies }}/{{ kube_plan.backup }}/{{ kube_plan.snapshot.holder }}/etcd.db"
kube_works: "{{ inventory_hostname in kube_plan.working }}"
