- name: Wait until etcd can spare a member
  kube_wait_etcd:
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"

- name: Give the member its new version, or put the old one back
  kube_etcd_service:
    version: "{{ kube_etcd_release }}"
    src: "{{ kube_etcd_programs }}"
    members: ["{{ kube_etcd_due.member }}"]
    waive: "{{ kube_waive }}"
    wait: "{{ kube_wait_seconds }}"

- name: Wait for it to be healthy at that version
  kube_wait_etcd:
    wait: "{{ kube_wait_seconds }}"
  delegate_to: "{{ kube_admin }}"
  register: kube_etcd_after
  failed_when: >-
    kube_etcd_after is failed
    or (kube_etcd_after.members | selectattr('name', 'eq', kube_etcd_due.member) | first).version != kube_etcd_release[1:]
