# A control plane that joins gets what the cluster's have. Only reconfigure.yml changes a live cluster's.
- name: Give each new control plane the audit policy and the encryption key, if the cluster has them
  when: >-
    kube_plan.newcomers | select('in', groups.kube_control_plane) | list | length > 0
    and (not kube_plan.founder or kube_audit_log | bool or kube_encrypt_secrets | bool)
  block:
    - name: Read them, or make them for a new cluster
      kube_api_files:
        audit_policy: "{{ kube_whole_audit_policy if kube_plan.founder and kube_audit_log | bool else omit }}"
        encrypt: "{{ kube_plan.founder is truthy and kube_encrypt_secrets | bool }}"
      delegate_to: "{{ kube_admin }}"
      run_once: true
      no_log: true
      register: kube_shared

    - name: Make their folder
      file:
        path: "{{ kube_api_folder }}"
        state: directory
        mode: "0700"
      when: kube_is_control_plane and kube_shared.files | default({}) | length > 0

    - name: Write them
      copy:
        content: "{{ kube_shared.files[item] }}"
        dest: "{{ kube_api_folder }}/{{ item }}"
        mode: "0600"
      loop: "{{ kube_shared.files | default({}) | list }}"
      no_log: true
      when: kube_is_control_plane and not ansible_check_mode
