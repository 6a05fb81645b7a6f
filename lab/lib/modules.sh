# shellcheck shell=bash
# Nodes with the programs that modules drive, of the suite in LAB_SUITE, and small repositories for them.

LAB_SUITE=${LAB_SUITE:-trixie}
MODULE_TOOLS=acl,cron,debconf-utils,git,gnupg,iptables,kmod,locales,rpm,rsync,tzdata,unzip,xz-utils,zypper
MODULE_TOOLS+=,checkpolicy,libnss-myhostname,selinux-policy-default
PYTHON_TOOLS=createrepo-c,python3-apt,python3-debian,python3-selinux,python3-packaging,python3-pip,python3-venv
PYTHON_TOOLS+=,firewalld,policycoreutils-python-utils,ufw
case $LAB_SUITE in
    trixie) PYTHON_TOOLS+=,dnf ;;
    forky) MODULE_TOOLS+=,rust-coreutils,sudo-rs PYTHON_TOOLS+=,dnf5,python3-libdnf5,python3-rpm ;;
    *) die "LAB_SUITE is trixie or forky, not $LAB_SUITE" ;;
esac

bare_nodes() {
    local node
    up --suite "$LAB_SUITE" --no-runtime --packages "$MODULE_TOOLS" "$@"
    [ "$LAB_SUITE" = forky ] || return 0
    each use_rust_tools "$@"
    # On forky, one of the tools depends on it.
    for node; do on "$node" 'rm /usr/bin/python3*'; done
}

python_nodes() {
    local node
    up --suite "$LAB_SUITE" --no-runtime --packages "$MODULE_TOOLS,$PYTHON_TOOLS" "$@"
    for node; do on "$node" systemctl disable --quiet --now firewalld; done
    [ "$LAB_SUITE" = trixie ] || each use_rust_tools "$@"
}

# use_rust_tools NODE: uutils and sudo-rs take the places of GNU's programs and sudo, as on Ubuntu 26.04.
use_rust_tools() {
    on "$1" bash -e <<'END'
for program in /usr/lib/cargo/bin/coreutils/* /usr/lib/cargo/bin/sudo; do
    [ ! -e "/usr/bin/${program##*/}" ] || echo "$program"
done | xargs ln -sf -t /usr/bin
END
    holds "$1 has uutils and sudo-rs" on "$1" 'ls --version | grep -q uutils && sudo --version 2>&1 | grep -q sudo-rs'
}

# serve_repositories NODE: lab/modules/files, and the repositories that the node makes, under modules/.
serve_repositories() {
    # shellcheck disable=SC2153
    local log=$LAB_STATE/logs/repositories.log
    cp -r "$LAB_SOURCE/modules/files" "$LAB_STATE/www/modules"
    on "$1" bash <"$LAB_SOURCE/modules/make-repositories" 2>"$log" | tar -x -C "$LAB_STATE/www/modules" ||
        die "cannot make the repositories"$'\n'"$(tail "$log")"
}
