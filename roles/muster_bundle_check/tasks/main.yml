- name: Check that the site's own add-on files exist
  kube_check_files:
    named_in: kube_addons
  run_once: true
  when: kube_addons | length > 0 and 'addons' not in ansible_skip_tags

- name: Fetch the add-ons, so that a fault in one shows before any change
  kube_addon:
    addon: "{{ kube_addons[item] }}"
    fetch_only: true
  loop: "{{ range(kube_addons | length) | list }}"
  loop_control:
    label: "{{ kube_addons[item].name }}"
  run_once: true
  when: muster_bundle is not defined and 'addons' not in ansible_skip_tags

- name: Hold the run against the bundle
  when: muster_bundle is defined
  block:
    - name: List what each machine needs and the bundle lacks
      bundle_missing:
        architecture: "{{ kube_architecture }}"
        version: "{{ kube_plan.version }}"
        steps: "{{ [item.version] if inventory_hostname in item.hosts else [] }}"
        programs: "{{ item.stage[inventory_hostname] }}"
        packages: "{{ kube_needs_packages }}"
        control_plane: "{{ kube_is_control_plane }}"
        configuration: >-
          {{ kube_configuration
          | combine({'imageRepository': kube_plan.image_repository} if kube_plan.image_repository else {}) }}
        unused_addons: "{{ item.unused_addons }}"
        images_are_served: "{{ not kube_loads_images or 'images' in ansible_skip_tags }}"
      loop: "{{ kube_plan.deliveries }}"
      loop_control:
        label: "{{ item.version }}"
      register: kube_held

    - name: Note that, and the site's own images
      set_fact:
        kube_site_images: "{{ kube_held.results | map(attribute='images') | flatten | unique }}"
        kube_unbundled: >-
          {{ kube_held.results | map(attribute='missing') | flatten
          + ([unpackaged] if kube_needs_packages and not (kube_package_artifacts or kube_dnf_sources | default([])) else []) }}
      vars:
        unpackaged: >-
          packages for {{ kube_host.missing | join(', ') }} on {{ inventory_hostname }}: set
          kube_apt_sources, kube_dnf_sources or kube_package_files, or add `packages` to kube_site_serves

    - name: Stop unless the bundle is complete
      fail:
        msg: "{{ muster_bundle }} lacks what this run needs:\n- {{ missing | join(line_start) }}"
      vars:
        line_start: "\n- "
        missing: "{{ ansible_play_hosts | map('extract', hostvars, 'kube_unbundled') | flatten | unique | sort }}"
      when: missing | length > 0
      run_once: true
      any_errors_fatal: true
