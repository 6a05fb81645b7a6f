- hosts: all
  gather_facts: false
  tasks:
    - community.general.read_csv: { path: /etc/passwd, delimiter: ":", fieldnames: [a, b, c, d, e, f, g] }
      loop: "{{ range(40) | list }}"
