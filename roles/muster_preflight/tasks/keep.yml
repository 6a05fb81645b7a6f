# kube_plan goes on to hold one version step after another.
- name: Keep the plan of the whole run
  set_fact:
    kube_preflight: "{{ kube_plan }}"
  run_once: true
