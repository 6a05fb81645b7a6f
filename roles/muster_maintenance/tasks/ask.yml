- name: Ask
  kube_confirm:
    question: Go ahead with this plan?
    unattended: true
  when: kube_maintenance.pending and not kube_assume_yes | bool
