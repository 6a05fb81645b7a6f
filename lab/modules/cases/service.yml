given: |
  cat >/etc/init.d/lab-script <<'END'
  #!/bin/sh
  ### BEGIN INIT INFO
  # Provides: lab-script
  # Default-Start: 2 3 4 5
  # Default-Stop: 0 1 6
  ### END INIT INFO
  case $1 in
      start) echo "$2" >/run/lab-script ;;
      stop) rm -f /run/lab-script ;;
      status) [ -e /run/lab-script ] && echo running || { echo stopped; exit 3; } ;;
  esac
  END
  chmod +x /etc/init.d/lab-script
state: |
  test -e /run/lab-script && echo running || echo stopped
  find /etc/rc?.d -name 'S*lab-script' | sort
no_twin: on these nodes Ansible's sysvinit module takes the running script for stopped
cases:
  - name: starts and enables an init script
    task: {service: {name: lab-script, use: sysvinit, state: started, enabled: true}}
    shows: ["running\n/etc/rc2.d/S01lab-script\n"]
  - name: restarts it
    task: {service: {name: lab-script, use: sysvinit, state: restarted}}
    expect: always
    shows: [running]
  - name: stops and disables it
    task: {service: {name: lab-script, use: sysvinit, state: stopped, enabled: false}}
    shows: ["stopped\n"]
