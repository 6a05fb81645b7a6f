no_twin: ansible-core 2.18 fails at once
given: |
  echo 'deb [trusted=yes] http://files.lab.test/modules/apt ./' >/etc/apt/sources.list
  apt-get -qq update
  cat >/run/hold-lock <<'END'
  use Fcntl;
  open my $file, '>>', '/var/lib/dpkg/lock-frontend' or die;
  my $whole = pack 'ssx4qqix4', F_WRLCK, 0, 0, 0, 0;
  fcntl $file, F_SETLKW, $whole or die;
  mkdir '/run/locked';
  sleep;
  END
  systemd-run --unit lab-lock perl /run/hold-lock
  timeout 60 sh -c 'until [ -e /run/locked ]; do sleep 0.1; done'
  # The lock is released only when apt-get is run a second time, so no timing decides the case.
  install /dev/stdin /usr/local/bin/apt-get <<'END'
  #!/bin/sh
  if [ "$1" != --simulate ]; then
      echo try >>/run/tries
      [ "$(wc -l </run/tries)" = 1 ] || { systemctl stop lab-lock; rm "$0"; }
  fi
  exec /usr/bin/apt-get "$@"
  END
state: cat /run/tries /etc/lab-extra.conf 2>/dev/null || true
cases:
  - name: tries again while dpkg's lock is held
    task: {apt: {name: lab-extra}}
    shows: ["try\ntry\n1.0"]
