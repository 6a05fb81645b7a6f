- name: Use kubernetes.core from the controller and from a node
  hosts: localhost, clients
  gather_facts: false
  become: "{{ 'clients' in group_names }}"
  vars:
    ansible_user: admin
    kubeconfig: "{{ '/root/admin.conf' if 'clients' in group_names else local_kubeconfig }}"
  module_defaults:
    group/kubernetes.core.k8s: {kubeconfig: "{{ kubeconfig }}"}
  environment: {K8S_AUTH_KUBECONFIG: "{{ kubeconfig }}"}
  tasks:
    - name: Apply a template
      kubernetes.core.k8s: {template: greeting.yml.j2}
      tags: objects

    - name: Read it back
      kubernetes.core.k8s_info: {kind: ConfigMap, namespace: default, name: "from-{{ inventory_hostname }}"}
      register: found
      failed_when: found.resources[0].data.greeting != 'hello ' + inventory_hostname

    - name: Work from the node alone
      when: "'clients' in group_names"
      block:
        - name: Send a file of the controller's, as a user who is neither root nor the login user
          ansible.posix.patch: {src: motd.diff, dest: /home/guest/motd}
          become_user: guest

        - name: Install a chart
          kubernetes.core.helm:
            name: hello
            namespace: default
            chart_ref: hello
            chart_version: 1.0.0
            chart_repo_url: "{{ charts }}"
            values: {image: "{{ image }}", greeting: hello}

- name: Run the tasks of kubespray's helm-apps, whose dependency would download Helm
  hosts: clients
  gather_facts: false
  become: true
  tags: [never, helm-apps]
  environment: {K8S_AUTH_KUBECONFIG: /root/admin.conf}
  vars:
    ansible_user: admin
    bin_dir: /usr/local/bin
    repositories: [{name: lab, url: "{{ charts }}"}]
    release_common_opts: {}
    releases:
      - {name: hello, namespace: default, chart_ref: lab/hello, values: {image: "{{ image }}", greeting: from kubespray}}
  tasks:
    - include_vars: "{{ kubespray }}/roles/helm-apps/vars/main.yml"
    - include_tasks: "{{ kubespray }}/roles/helm-apps/tasks/main.yml"
