# shellcheck shell=bash
# Debian root file systems: the nodes', and one that holds the lab's own tools.

# base_root SUITE: as little as a rented server has: no Python, no container runtime, nothing that
# Kubernetes needs.
base_root() {
    cached "root-$1" '' build_base_root "$1" \
        systemd,systemd-sysv,dbus,openssh-server,sudo,procps,iproute2,ca-certificates,passwd,mount
}

build_base_root() {
    local check=true
    # The indexes of a suite in testing expire in a week. Judge their age as this machine's own apt does.
    eval "$(apt-config shell check Acquire::Check-Valid-Until/b)"
    mmdebstrap --quiet --variant=apt --include="$3" --dpkgopt=force-unsafe-io \
        --aptopt="Acquire::Check-Valid-Until \"$check\"" --aptopt='Acquire::Languages "none"' \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' "$2" "$1"
    chroot "$1" useradd --create-home --shell /bin/bash admin
    echo 'admin ALL=(ALL) NOPASSWD: ALL' | install -m 440 /dev/stdin "$1/etc/sudoers.d/admin"
    rm -f "$1"/etc/ssh/ssh_host_*
}

# suite_root SUITE [PACKAGE...]: the base root with more packages. Their debs stay in its apt cache.
suite_root() {
    local suite=$1 base packages
    shift
    base=$(base_root "$suite")
    (($#)) || { echo "$base" && return; }
    mapfile -t packages < <(printf '%s\n' "$@" | sort -u)
    cached "root-$suite-${packages[0]}" '' build_root_with "$base" "${packages[@]}"
}

# root_with [PACKAGE...]
root_with() { suite_root trixie "$@"; }

build_root_with() {
    local root=$1 base=$2
    shift 2
    cp -a "$base/." "$root"
    cp --remove-destination -L /etc/resolv.conf "$root/etc/resolv.conf"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
    # shellcheck disable=SC2016
    DEBIAN_FRONTEND=noninteractive unshare --mount --pid --fork --kill-child --root="$root" --mount-proc \
        sh -ec 'apt-get -qq update; apt-get -qq install -y --no-install-recommends "$@"' sh "$@" \
        </dev/null >"$root/var/log/lab-packages.log" 2>&1 ||
        die "cannot install $*"$'\n'"$(tail "$root/var/log/lab-packages.log")"
    rm "$root/usr/sbin/policy-rc.d"
    find "$root/var/lib/apt/lists" "$root/var/cache/apt" -maxdepth 1 -type f -delete
}

# The source of the servers in the hub, of the images' contents and of the lab's apt repository.
tools_root() {
    root_with busybox-static conntrack containerd containernetworking-plugins docker-registry \
        etcd-client etcd-server ethtool haproxy iptables kmod nftables runc socat
}

# runtime_root SUITE: the source of the runtime and the debs that are served to nodes of that suite.
runtime_root() {
    [ "$1" != trixie ] || { tools_root && return; }
    suite_root "$1" conntrack containerd containernetworking-plugins ethtool iptables kmod runc socat
}
