- name: Save and renew the certificates
  kube_renew_certificates:
    expiring_within: "{{ kube_renew_within_days | default(omit, true) }}"
