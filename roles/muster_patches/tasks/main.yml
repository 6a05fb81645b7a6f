- name: Give kubeadm the site's patches
  when: kubeadm_patches | length > 0
  vars:
    folder: "{{ kubeadm_patches_dir | default(kube_patches_folder, true) }}"
    # kubeadm reads the target and the type from the name, and applies the files in order. In a folder
    # of the site's they are named as kubespray names them, so that each tool replaces the other's.
    names: >-
      {% for entry in kubeadm_patches %}
      {{ entry.target }}{{ '%03d' | format(loop.index) }}+{{ entry.type | default('strategic') }}.{{
      'json' if folder == kube_patches_folder else 'yaml' }}
      {% endfor %}
  block:
    - name: Look for their folder
      stat:
        path: "{{ folder }}"
      register: kube_patches_place

    - name: Make it
      file:
        path: "{{ folder }}"
        state: directory
        owner: root
        mode: "0700"
      when: not kube_patches_place.stat.exists

    - name: Write them
      copy:
        content: "{{ kubeadm_patches[number].patch | to_json }}"
        dest: "{{ folder }}/{{ item }}"
        mode: "0600"
      loop: "{{ names.split() }}"
      loop_control:
        index_var: number

    - name: Find the numbered ones that the inventory no longer has
      find:
        paths: "{{ folder }}"
        use_regex: true
        patterns:
          - '(etcd|kube-apiserver|kube-controller-manager|kube-scheduler|kubeletconfiguration|corednsdeployment)[0-9]+[+]'
      register: kube_old_patches

    - name: Remove them
      file:
        path: "{{ folder }}/{{ item }}"
        state: absent
      loop: "{{ kube_old_patches.files | map(attribute='path') | map('basename') | difference(names.split()) }}"
