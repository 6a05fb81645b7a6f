# From each host's kube_self, and kube_left_out for the control planes that --limit leaves out.
- name: Gather what was seen, and choose kube_admin
  run_once: true
  vars:
    in_run: >-
      {{ ansible_play_hosts | map('extract', hostvars, 'kube_self') | selectattr('host', 'defined')
      | map(attribute='host') | list }}
    others: "{{ kube_left_out.results | default([]) | selectattr('host', 'defined') | map(attribute='host') | list }}"
  block:
    - name: Choose the control plane that speaks for the cluster
      kube_choose_admin:
        hosts: "{{ in_run }}"
        others: "{{ others }}"
        leaving: "{{ kube_admin_except | default([]) }}"
      register: kube_chosen

    - name: Note that, and the hosts that were seen
      set_fact:
        kube_admin: "{{ kube_chosen.admin }}"
        kube_hosts: "{{ in_run }}"
        kube_others: "{{ others }}"
