# Runs on this machine, without root, and writes only into a temporary folder that it removes.
- name: Render a node's configuration and check it
  hosts: localhost
  vars:
    kube_version: 1.34.3
    components: [kube-apiserver, kube-controller-manager, kube-scheduler]
  tasks:
    - name: Make a temporary folder
      tempfile: {state: directory, prefix: muster-hello.}
      register: folder

    - name: Work in it
      block:
        - name: Write a file for each component
          template: {src: component.yaml.j2, dest: "{{ folder.path }}/{{ item }}.yaml", mode: "0644"}
          loop: "{{ components }}"
          notify: Count the files

        - name: Run the handler now
          meta: flush_handlers

        - name: Say what happened
          debug:
            msg: >-
              Wrote {{ count.stdout | trim }} files on {{ ansible_facts.hostname }},
              which runs {{ ansible_facts.distribution }} on {{ ansible_facts.architecture }}.
      always:
        - name: Remove the folder
          file: {path: "{{ folder.path }}", state: absent}

  handlers:
    - name: Count the files
      shell: ls | wc -l
      args: {chdir: "{{ folder.path }}"}
      register: count
      changed_when: false
