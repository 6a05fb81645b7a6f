state: hostname; cat /etc/hostname; show /etc/machine-info
cases:
  - name: sets the running and the stored name
    task: {hostname: {name: renamed.lab.test}}
  - name: corrects the running name
    given: hostname drifted
    task: {hostname: {name: renamed.lab.test}}
  - name: goes back
    task: {hostname: {name: "{{ ansible_host.split('.')[0] }}", use: systemd}}
