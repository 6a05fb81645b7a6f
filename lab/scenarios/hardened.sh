# shellcheck shell=bash
# A node with its own kernel, on which SELinux enforces and fapolicyd denies untrusted programs.

# shellcheck source=lab/lib/vm.sh
. "$LAB_SOURCE/lib/vm.sh"
# shellcheck source=lab/lib/systems.sh
. "$LAB_SOURCE/lib/systems.sh"

vm_disk w1 forky fapolicyd policycoreutils selinux-policy-default
# The rules are those that Red Hat installs. Hashing and labelling would take minutes under emulation.
# shellcheck disable=SC2016
vm_edit w1 'mkdir -p /etc/fapolicyd/rules.d
    for rule in 10 20 21 30 40 41 42 70 72 90 95; do
        cp /usr/share/fapolicyd/sample-rules/$rule-*.rules /etc/fapolicyd/rules.d
    done
    sed -i "s/^trust = .*/trust = file/" /etc/fapolicyd/fapolicyd.conf
    for folder in bin sbin libexec lib; do fapolicyd-cli --file add /usr/$folder --trust-file $folder; done
    setfiles -F -m /etc/selinux/default/contexts/files/file_contexts /'
timed "w1 booted" vm_up w1 security=selinux enforcing=1
enter_systems w1
on w1 setenforce 1

play 0 selinux.yml
same "what restorecon would change" '' "$(on w1 restorecon -nv /etc/ssh/sshd_config.d/lab.conf /etc/shadow /root/.ssh/more_keys)"
holds "the folder has its type" on w1 'ls -dZ /srv/site | grep :httpd_sys_content_t:'
holds "the boolean is on" on w1 'getsebool httpd_can_network_connect | grep -w on'
play 0 selinux.yml
changed_nothing

on w1 'rm -r /root/.muster /home/admin/.muster; cp /usr/bin/true /tmp/untrusted; systemctl start fapolicyd'
retry 600 on w1 '! runuser -u admin /tmp/untrusted'
log "ok: fapolicyd denies an untrusted program"
play 2 everyday.yml -e ansible_become=false
said fapolicyd 'become: true'
everyday
ask_for_a_password w1
on w1 'echo Defaults requiretty >>/etc/sudoers.d/admin'
everyday -e ansible_become_password=secret

# The manual's way for users other than root.
# shellcheck disable=SC2016
on w1 'echo "allow perm=any uid=admin : dir=/home/admin/.muster/" >/etc/fapolicyd/rules.d/25-muster.rules
    systemctl restart fapolicyd'
retry 600 on w1 '! runuser -u admin /tmp/untrusted'
echo '[{hosts: all, tasks: [command: id]}]' >unprivileged.yml
play 0 unprivileged.yml
