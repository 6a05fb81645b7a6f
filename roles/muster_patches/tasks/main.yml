- name: Give kubeadm the site's patches
  when: kubeadm_patches | length > 0
  vars:
    # kubeadm reads the target and the type from the name, and applies the files in order.
    names: >-
      {% for entry in kubeadm_patches %}
      {{ entry.target }}{{ '%03d' | format(loop.index) }}+{{ entry.type | default('strategic') }}.json
      {% endfor %}
  block:
    - name: Make their folder
      file:
        path: "{{ kube_patches_folder }}"
        state: directory
        owner: root
        mode: "0700"

    - name: Write them
      copy:
        content: "{{ kubeadm_patches[number].patch | to_json }}"
        dest: "{{ kube_patches_folder }}/{{ item }}"
        mode: "0600"
      loop: "{{ names.split() }}"
      loop_control:
        index_var: number

    - name: Find those that the inventory no longer has
      find:
        paths: "{{ kube_patches_folder }}"
        excludes: "{{ names.split() }}"
      register: kube_old_patches

    - name: Remove them
      file:
        path: "{{ item }}"
        state: absent
      loop: "{{ kube_old_patches.files | map(attribute='path') | list }}"
