- template: {src: site.conf.j2, dest: /etc/site.conf}
  notify: Restart ngnix
- template: {src: site.cnof.j2, dest: /etc/other.conf}
- include_tasks: "setup-{{ ansible_facts.os_family }}.yml"
