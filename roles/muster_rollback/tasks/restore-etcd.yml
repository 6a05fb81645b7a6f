- name: Stop every control plane
  kube_restore_etcd: &restore
    backup: "{{ kube_return.backup }}"
    path: "{{ kube_plan.snapshot.path }}"
    snapshot: "{{ kube_plan.snapshot.record }}"
    token: "{{ kube_plan.snapshot.token }}"
    state: stopped

- name: Start them with the old data, certificates and manifests
  kube_restore_etcd:
    <<: *restore
    state: started

- import_tasks: wait-api.yml
