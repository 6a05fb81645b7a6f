- name: Restart nginx
  service: {name: nginx, state: restarted}
