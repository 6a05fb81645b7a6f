# Gives kube_admin a helm, and leaves its path in kube_helm_program.
- name: Give the control plane helm
  vars:
    kube_wanted: [helm]
    kube_architecture: "{{ ((kube_hosts + kube_others) | selectattr('name', 'eq', kube_admin) | first).architecture }}"
    helm: "{{ kube_artifacts.helm }}"
  block:
    - name: Download helm, and verify it
      cached_download:
        files: ["{{ helm }}"]
        checksums: "{{ kube_checksums }}"
      register: kube_helm_download

    - name: Make helm's folder
      file:
        path: "{{ helm.unpacked }}"
        state: directory
        owner: root
        mode: "0755"

    - name: Unpack helm
      unarchive:
        src: "{{ kube_helm_download.paths[helm.url] }}"
        dest: "{{ helm.unpacked }}"
        owner: root
        group: root
      when: not ansible_check_mode

    - name: Note where it is
      set_fact:
        kube_helm_program: "{{ helm.unpacked }}/linux-{{ kube_architecture }}/helm"
