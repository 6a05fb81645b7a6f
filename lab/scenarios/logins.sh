# shellcheck shell=bash
# Debian forky under KillUserProcesses, and with sudo-rs, doas and dropbear.

# shellcheck source=lab/lib/systems.sh
. "$LAB_SOURCE/lib/systems.sh"

up --suite forky --no-runtime --packages dbus-user-session,dropbear-bin,libpam-systemd,opendoas,sudo-rs n1
enter_systems n1

on n1 'mkdir -p /etc/systemd/logind.conf.d
    printf "[Login]\nKillUserProcesses=yes\n" >/etc/systemd/logind.conf.d/lab.conf
    systemctl restart systemd-logind'
hub ssh -F /dev/null "admin@n1.$LAB_DOMAIN" 'setsid sleep 999 </dev/null >/dev/null 2>&1 &'
retry 30 on n1 '! pgrep -x sleep'
log "ok: logind ends what a login leaves behind"
play 0 cut-off.yml --become
play 0 cut-off.yml
retry 30 on n1 '! systemctl list-units --all | grep muster-'

on n1 'ln -s /usr/lib/cargo/bin/sudo /usr/local/bin/'
holds "sudo is sudo-rs" on n1 'sudo --version | grep sudo-rs'
everyday
ask_for_a_password n1
everyday -e ansible_become_password=secret
for task in "ping: {}" "raw: id"; do
    echo "[{hosts: all, gather_facts: false, become: true, tasks: [{$task}]}]" >one.yml
    play 2 one.yml
    said 'Missing sudo password'
    play 2 one.yml -e ansible_become_password=wrong
    said 'Incorrect sudo password'
done

on n1 "echo 'permit admin' >/etc/doas.conf"
everyday -e 'ansible_become_method=doas ansible_become_password=secret'

on n1 'dropbearconvert openssh dropbear /etc/ssh/ssh_host_ed25519_key /run/dropbear_key 2>/dev/null
    systemd-run --quiet dropbear -F -r /run/dropbear_key -p 2222'
retry 30 on n1 'ss -Hltn sport = :2222 | grep .'
everyday -e 'ansible_port=2222 ansible_become_password=secret'

# shellcheck disable=SC2016
on n1 'for folder in /home /tmp /var/tmp /dev/shm; do
        mount --bind $folder $folder && mount -o remount,bind,noexec $folder; done; rm -r /root/.muster'
# dropbear makes no /run/user/UID, which would be left to run from.
retry 60 on n1 '! test -e /run/user/1000'
play 2 everyday.yml -e "ansible_port=2222 ansible_become=false"
said 'mounted noexec'
everyday -e 'ansible_port=2222 ansible_become_password=secret'
