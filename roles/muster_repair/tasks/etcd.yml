- name: Save and mend etcd's certificate and the manifests
  kube_mend_etcd:
    repair: "{{ kube_own_repairs }}"
    wait: "{{ kube_control_plane_seconds }}"
