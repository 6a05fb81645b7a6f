- hosts: web
  gather_fact: false
  roles: [web]
  tasks:
    - coppy: {src: a, dest: b}
    - file: {path: /srv, state: directroy}
    - lineinfile: {path: /etc/hosts, lien: x}
    - get_url: {dest: /srv/a}
    - debug: {msg: "{{ web_domain | uper }}"}
      when: web_domain ==
    - include_tasks: agian.yml
    - acme.cloud.instance: {name: a}
      when: in_cloud | default(false)

- hosts: windows,wbe
  strategy: fastest
  roles: [wbe]
