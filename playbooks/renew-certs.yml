# Renew the certificates that kubeadm made for the control planes, and restart each in turn.

- name: Renew the certificates
  hosts: kube_control_plane
  become: true
  gather_facts: false
  vars: {muster_phase: "{{ ansible_play_name }}", muster_afresh: true, muster_list_includes: true, kube_settings_used: []}
  any_errors_fatal: true
  strategy: linear
  roles: [muster_groups, muster_defaults, muster_inspect, muster_settings, muster_certificates]
