- import_tasks: look.yml

- name: Show the pod network's plan
  debug:
    msg: "{{ kube_pod_network.changes }}"
  run_once: true
  when: kube_pod_network.changes | length > 0
  vars: {muster_plan: "{{ kube_pod_network.changes }}"}

- name: Hold those releases against the bundle
  when: muster_bundle is defined and kube_pod_network.moves | length > 0
  block:
    - name: List what the bundle lacks of them
      bundle_missing:
        architecture: "{{ kube_architecture }}"
        version: "{{ kube_plan.version }}"
        control_plane: "{{ kube_is_control_plane }}"
        addons: "{{ kube_pod_network.moves | map(attribute='addon') | list }}"
        images_are_served: "{{ not kube_loads_images }}"
      register: kube_network_held

    - name: Stop unless it is complete, and every node gets the images
      assert:
        that: not kube_network_held.missing and (kube_has_every_node or not kube_pod_network.changes or not kube_loads_images)
        fail_msg: >-
          {{ muster_bundle ~ ' lacks what the pod network needs: ' ~ kube_network_held.missing | join('; ')
          ~ '. Make it with --state, or set kube_network_version.' if kube_network_held.missing
          else 'Every node needs the new images of the pod network from the bundle, so this run cannot have --limit.' }}
        quiet: true
      any_errors_fatal: true

- name: Fetch them, so that a fault in one shows before any change
  kube_addon:
    addon: "{{ kube_pod_network.moves[item].addon }}"
    fetch_only: true
  loop: "{{ range(kube_pod_network.moves | length) | list }}"
  loop_control:
    label: "{{ kube_pod_network.moves[item].release.version }}"
  run_once: true
