- name: Install them
  package:
    name: "{{ kube_balancer_host.host.missing }}"
    update_cache: true
  when: muster_bundle is not defined or 'packages' in kube_site_serves

- name: Install them from the bundle
  bundle_debs:
    artifact: "{{ kube_balancer_debs }}"
    only: "{{ kube_balancer_host.host.missing }}"
  when: muster_bundle is defined and 'packages' not in kube_site_serves

- name: Switch off the services that came with them
  systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: "{{ kube_balancer_host.host.missing }}"
