- name: Load the images of the add-ons and the site's roles
  bundle_images:
    images: "{{ kube_site_images }}"
    architecture: "{{ kube_architecture }}"
  when: kube_loads_images and kube_site_images | length > 0
  tags: [images]

- name: Leave the add-ons to a run that has every node
  debug:
    msg: The add-ons are installed and upgraded by a run without --limit.
  run_once: true
  when: kube_addons | length > 0 and not kube_has_every_node

- name: Bring the add-ons up to date
  when: kube_addons | length > 0 and kube_has_every_node and inventory_hostname == kube_admin
  vars: {muster_step: Install or upgrade the add-ons}
  block:
    - import_role: {name: muster_helm}
      when: kube_addons | selectattr('chart', 'defined') | list | length > 0

    # By number: an entry's values may be secret, and a loop's items are shown.
    - name: Install or upgrade each add-on
      kube_addon:
        addon: "{{ kube_addons[item] }}"
        helm: "{{ kube_artifacts.helm.unpacked }}/linux-{{ kube_architecture }}/helm"
        wait: "{{ kube_wait_seconds }}"
      loop: "{{ range(kube_addons | length) | list }}"
      loop_control:
        label: "{{ kube_addons[item].name }}"
        break_when: kube_addon_applied is failed
      register: kube_addon_applied
