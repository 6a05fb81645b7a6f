- hosts: web
  vars:
    url: "https://{{ web_domian }}"
  tasks:
    - debug: {msg: "{{ url }}"}
    - debug: {msg: "{{ release }}"}
    - debug: {msg: "{{ web_doman }} {{ a_setting_for_later }}"}
      when: false
    - {debug: {msg: "{{ web_domain }}"}, vars: {web_domain: "www.{{ web_domain }}"}, tags: www}
  handlers:
    - {name: Restart nginx, debug: }
  post_tasks:
    - {command: "true", notify: Restart ngnix}
