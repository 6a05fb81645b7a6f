- hosts: a,b
  gather_facts: false
  tasks:
    - fail:
      when: inventory_hostname == 'b'
    - copy: {content: "{{ ansible_failed_hosts | join }} {{ ansible_current_hosts | join }}\n", dest: "{{ out }}/before"}
    - meta: clear_host_errors
    - copy: {content: "{{ ansible_failed_hosts | join }} {{ ansible_current_hosts | join }}\n", dest: "{{ out }}/after"}
