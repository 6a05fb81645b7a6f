- name: Wait for the new CoreDNS, or put the old one back
  kube_dns_guard:
    version: "{{ kube_plan.version }}"
    state: serving
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
