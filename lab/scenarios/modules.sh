# shellcheck shell=bash
# Each module's cases, under muster and under ansible-core on a twin node. Arguments choose the files.

# shellcheck source=lab/lib/ansible.sh
. "$LAB_SOURCE/lib/ansible.sh"

tools=acl,cron,debconf-utils,git,gnupg,iptables,kmod,locales,rpm,rsync,tzdata,unzip,xz-utils,zypper
tools+=,checkpolicy,selinux-policy-default
python=createrepo-c,dnf,python3-apt,python3-debian,python3-selinux,python3-packaging,python3-pip,python3-venv
python+=,firewalld,policycoreutils-python-utils,ufw
# shellcheck disable=SC2119
ansible=$(ansible_environment)

serve
up --no-runtime --packages "$tools" n1
up --no-runtime --packages "$tools,$python" n2 n3
for node in n2 n3; do on "$node" systemctl disable --quiet --now firewalld; done
holds "muster's node has no Python" on n1 '! ls /usr/bin/python* 2>/dev/null'

cp -r "$LAB_SOURCE/modules/files" "$LAB_STATE/www/modules"
on n3 bash <"$LAB_SOURCE/modules/make-repositories" 2>"$LAB_STATE/logs/repositories.log" |
    tar -x -C "$LAB_STATE/www/modules" || die "cannot make the repositories"$'\n'"$(tail "$LAB_STATE/logs/repositories.log")"

hub "$ansible/bin/python" -B "$LAB_SOURCE/modules/compare.py" --muster "$MUSTER" \
    --ansible "$ansible/bin/ansible-playbook" --work "$LAB_STATE/logs/modules" "$@"
