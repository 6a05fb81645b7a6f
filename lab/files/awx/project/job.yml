- hosts: all
  become: true
  tasks:
    - name: Write who came, and the vault's word
      copy: {dest: /srv/visited, content: "slice {{ slice }}: {{ word }}\n"}
      no_log: true
    - name: Fail on one host
      command: /bin/false
      when: inventory_hostname == 'n4'
    - name: Leave an artifact
      set_stats: {data: {finished: ["{{ ansible_hostname }}"]}}
