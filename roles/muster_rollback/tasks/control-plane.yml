- name: Put back the certificates and manifests
  kube_restore:
    backup: "{{ kube_return.backup }}"
    part: control_plane
    wait: "{{ kube_control_plane_seconds }}"

- import_tasks: wait-api.yml
