- name: Install them
  package:
    name: "{{ kube_balancer_host.host.missing }}"
    update_cache: true
  when: muster_bundle is not defined or 'packages' in kube_site_serves

- name: Install them from the bundle
  when: muster_bundle is defined and 'packages' not in kube_site_serves
  block:
    - name: Find the package manager
      setup:
        gather_subset: ["!all", "!min", pkg_mgr]
      when: kube_dnf_sources | length > 0

    - name: Install the bundle's debs
      bundle_debs:
        artifact: "{{ kube_balancer_debs }}"
        only: "{{ kube_balancer_host.host.missing }}"
      when: not kube_takes_rpms

    - name: Install the bundle's rpms
      bundle_rpms:
        artifact: "{{ kube_balancer_rpms }}"
        only: "{{ kube_balancer_host.host.missing }}"
      when: kube_takes_rpms

- name: Switch off the services that came with them
  systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: "{{ kube_balancer_host.host.missing }}"
