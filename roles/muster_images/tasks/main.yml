- name: Pull the images that each node needs and lacks
  kube_images:
    kubeadm: "{{ kube_target_kubeadm }}"
    version: "{{ kube_release }}"
    control_plane: "{{ kube_is_control_plane }}"
    configuration: "{{ kube_configuration }}"
    repository: "{{ kube_plan.image_repository | default(omit, true) }}"
    unused_addons: "{{ kube_plan.unused_addons }}"
    pull: "{{ not kube_loads_images }}"
  register: kube_release_images

- name: Load them from the bundle instead, and pin them
  bundle_images:
    images: "{{ kube_release_images.images | default([]) + kube_site_images | default([]) }}"
    architecture: "{{ kube_architecture }}"
  when: kube_loads_images
