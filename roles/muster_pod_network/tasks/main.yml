# Makes the moves that come before the version kube_before_step; without it, those that end the run.
- name: Load the pod network's images
  bundle_images:
    images: "{{ kube_network_held.images }}"
    architecture: "{{ kube_architecture }}"
  when: kube_loads_images and kube_network_held.images | default([]) | length > 0

# By number: a chart's values may be secret, and a loop's items are shown.
- name: Bring the pod network to each release
  include_tasks: move.yml
  loop: "{{ range(kube_pod_network.moves | length) | list }}"
  loop_control: {loop_var: kube_move_number}
  vars:
    kube_move: "{{ kube_pod_network.moves[kube_move_number] }}"
  when: kube_move.before == kube_before_step | default(none)
