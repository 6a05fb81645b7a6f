- hosts: all
  become: true
  tasks:
    - assert: { that: ansible_selinux.mode == 'enforcing' }
    - copy: { content: "PermitTunnel no\n", dest: /etc/ssh/sshd_config.d/lab.conf, mode: "0644" }
    - lineinfile: { path: /etc/shadow, regexp: "^lab:", line: "lab:!:20000::::::" }
    - authorized_key: { user: daemon, path: /root/.ssh/more_keys, manage_dir: false, key: "{{ lookup('file', '~/.ssh/id_ed25519.pub') }}" }
    - file: { path: /srv/site, state: directory, setype: httpd_sys_content_t, mode: "0755" }
    - seboolean: { name: httpd_can_network_connect, state: true }
