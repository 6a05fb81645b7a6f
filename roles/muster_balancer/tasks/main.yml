# Services and files of muster's own, so that the site's haproxy and keepalived stay as they are.
- import_tasks: servers.yml

- name: Set up the API's load balancer
  when: kube_runs_balancer and not ansible_check_mode
  vars: {muster_step: Set up the API's load balancer}
  block:
    - name: Look for its programs
      kube_node_info:
        name: "{{ inventory_hostname }}"
        look_for: "{{ kube_balancer_packages }}"
      register: kube_balancer_host

    - import_tasks: install.yml
      when: kube_balancer_host.host.missing | length > 0

    - name: Find the interface for the virtual address
      command:
        argv: [ip, -oneline, address, show, to, "{{ kube_own_api_host }}"]
      environment: {PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
      changed_when: false
      register: kube_own_interface
      when: kube_virtual_address is truthy

    - name: Check that it can hold that address
      assert:
        that: kube_own_interface.stdout != '' and (':' in kube_own_api_host) == (':' in kube_virtual_address)
        fail_msg: The API server's address, {{ kube_own_api_host }}, must be on an interface here, and of the family of kube_virtual_address.
        quiet: true
      when: kube_virtual_address is truthy

    - name: Make the folders
      file:
        path: "{{ kube_balancer_files[item] | dirname }}"
        state: directory
      loop: "{{ kube_balancer_packages }}"

    - name: Write the configuration and the services
      template:
        src: "{{ item.src }}"
        dest: "{{ item.dest }}"
        mode: "{{ item.mode | default('0644') }}"
      loop:
        - {src: haproxy.cfg.j2, dest: "{{ kube_balancer_files.haproxy }}"}
        - {src: muster-haproxy.service.j2, dest: /etc/systemd/system/muster-haproxy.service}
        - {src: keepalived.conf.j2, dest: "{{ kube_balancer_files.keepalived }}"}
        - {src: muster-keepalived.service.j2, dest: /etc/systemd/system/muster-keepalived.service}
      loop_control:
        label: "{{ item.dest }}"
      when: kube_virtual_address or 'haproxy' in item.src

    - name: Start them, now and at boot
      systemd_service:
        name: "muster-{{ item }}"
        state: started
        enabled: true
        daemon_reload: true
      loop: "{{ kube_balancer_packages }}"

    # Not a handler: an earlier run may have written a file and stopped. Each service notes what it loaded.
    - name: Reload each whose configuration has changed; connections stay open
      shell: cmp -s {{ kube_balancer_files[item] }} /run/muster-{{ item }}/loaded || { systemctl reload muster-{{ item }} && echo reloaded; }
      register: kube_balancer_reloaded
      changed_when: kube_balancer_reloaded.stdout != ''
      loop: "{{ kube_balancer_packages }}"
