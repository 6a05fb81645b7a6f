# For a pod of the image `toolbox:1`, which has BusyBox with few of its links, and no /tmp.
- hosts: all
  connection: kubernetes.core.kubectl
  gather_facts: false
  vars: {ansible_kubectl_namespace: default, ansible_kubectl_container: web}
  tasks:
    - raw: /bin/busybox --install -s /bin && mkdir -p /tmp
    - {raw: exit 3, register: ran, failed_when: ran.rc != 3}
    - setup: {gather_subset: min}
    - copy: {content: "hello from {{ ansible_hostname }}", dest: /tmp/greeting}
    - meta: reset_connection
    - {command: cat /tmp/greeting, async: 60, poll: 1, register: ran, failed_when: "'hello' not in ran.stdout"}
