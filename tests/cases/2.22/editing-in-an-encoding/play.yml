- hosts: a
  gather_facts: false
  tasks:
    - copy: {src: latin1.conf, dest: "{{ out }}/conf"}
    - lineinfile: {path: "{{ out }}/conf", regexp: '= \w+$', line: name = Zoë, encoding: latin-1}
    - lineinfile: {path: "{{ out }}/conf", line: name = Zoë, encoding: latin-1}
    - blockinfile: {path: "{{ out }}/conf", block: à bientôt, encoding: latin-1}
    - copy: {content: "é\n", dest: "{{ out }}/text"}
    - slurp: {src: "{{ out }}/text", armor: false}
      register: read
    - copy: {content: "{{ read.encoding }} {{ read.content }}", dest: "{{ out }}/read"}
