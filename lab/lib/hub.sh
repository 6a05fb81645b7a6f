# shellcheck shell=bash
# The hub: a network namespace with the bridge, the controller, the file server and the registry.
# It has no link to this machine's network and no default route.

LAB_HUB=$LAB_NAME-hub

# Every process of a lab lives under this cgroup, so that stopping it ends those and no others.
lab_cgroup() {
    local mount
    mount=$(findmnt -n -t cgroup2 -o TARGET --first-only) || die "the lab needs a cgroup v2 mount"
    echo "$mount/muster-lab-$LAB_NAME"
}

# start_in_cgroup NAME LOG COMMAND...: in the background, detached from the terminal.
start_in_cgroup() {
    local cgroup output=$2
    cgroup=$(lab_cgroup)/$1
    shift 2
    mkdir -p "$cgroup"
    (
        echo "$BASHPID" >"$cgroup/cgroup.procs"
        exec setsid -f "$@"
    ) </dev/null >>"$output" 2>&1 8>&-
}

# stop_cgroup PATH: pull the plug on everything in it.
stop_cgroup() {
    local cgroup=$1
    [[ $cgroup == */muster-lab-* ]] || die "not a lab's cgroup: $cgroup"
    [ -d "$cgroup" ] || return 0
    echo 1 >"$cgroup/cgroup.kill"
    retry 60 grep -q 'populated 0' "$cgroup/cgroup.events"
    find "$cgroup" -depth -type d -delete
}

lab_hosts() {
    local node
    echo '127.0.0.1 localhost'
    echo "$LAB_NET.1 files.$LAB_DOMAIN $LAB_REGISTRY balancer.$LAB_DOMAIN"
    for node in "${LAB_NODE_NAMES[@]}"; do echo "$(node_address "$node") $node.$LAB_DOMAIN $node"; done
}

hub_up() {
    [ ! -e "/run/netns/$LAB_HUB" ] || return 0
    local keys etc=$LAB_STATE/etc
    keys=$(credentials)
    mkdir -p "$etc" "$LAB_STATE"/{logs,www}
    install -d -m 700 "$LAB_STATE/home/.ssh"
    cp "$keys"/id_ed25519{,.pub} "$LAB_STATE/home/.ssh/"
    lab_hosts >"$etc/hosts"
    # Nothing listens there, so any other name fails at once.
    echo "nameserver $LAB_NET.1" >"$etc/resolv.conf"
    printf '%s: files\n' passwd group hosts >"$etc/nsswitch.conf"
    # OpenSSH finds ~/.ssh through the password file, not $HOME.
    awk -F: -v OFS=: -v home="$LAB_STATE/home" '$3 == 0 { $6 = home } 1' /etc/passwd >"$etc/passwd"

    ip netns add "$LAB_HUB"
    ip -n "$LAB_HUB" -batch - <<END
link set lo up
link add br0 address 02:00:00:00:00:01 type bridge
addr add $LAB_NET.1/24 dev br0
link set br0 up
END
    # Forwarding only serves to answer stray packets with "unreachable" instead of a time-out.
    ip netns exec "$LAB_HUB" sysctl -qw net.ipv4.ip_forward=1 net.ipv4.icmp_ratelimit=0
}

hub_down() { [ ! -e "/run/netns/$LAB_HUB" ] || ip netns del "$LAB_HUB"; }

# hub COMMAND...: run it where the lab's names resolve, with the lab's home folder and no proxy.
hub() {
    [ -e "/run/netns/$LAB_HUB" ] || die "the lab $LAB_NAME is not up"
    # shellcheck disable=SC2016
    nsenter "--net=/run/netns/$LAB_HUB" unshare --mount sh -ec '
        for file in "$0"/etc/*; do mount --bind "$file" "/etc/${file##*/}"; done
        unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY SSH_AUTH_SOCK \
            XDG_CACHE_HOME XDG_CONFIG_HOME XDG_STATE_HOME
        HOME=$0/home exec "$@"' "$LAB_STATE" "$@"
}

# on NODE COMMAND...: as root over SSH, with the host key verified.
on() {
    local node=$1
    shift
    hub ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=10 \
        "root@$node.$LAB_DOMAIN" "$@"
}

# start_server NAME COMMAND...: a program of the tools root, which sees the lab's state as /srv.
start_server() {
    local name=$1 tools
    shift
    tools=$(tools_root)
    [ ! -d "$(lab_cgroup)/$name" ] || return 0
    # shellcheck disable=SC2016
    start_in_cgroup "$name" "$LAB_STATE/logs/$name.log" nsenter "--net=/run/netns/$LAB_HUB" \
        unshare --mount sh -ec 'mount --bind "$0" "$1/srv"; exec env -i "$(command -v chroot)" "$@"' \
        "$LAB_STATE" "$tools" "$@"
}

# serve [VERSION...]: offer packages, the runtime, and these releases' programs and images.
# Files are hard links into the cache: replace one, never write to it.
serve() {
    local version source dir
    (($# == 0)) || [ -d /proc/sys/net/bridge ] ||
        die "Kubernetes needs br_netfilter, and the lab does not change this machine: modprobe br_netfilter"
    hub_up
    source=$(runtime_downloads trixie)
    cp -alf "$source/." "$LAB_STATE/www"
    mkdir -p "$LAB_STATE/registry"
    for version; do
        source=$(kubernetes_programs "$version")
        dir=$LAB_STATE/www/release/v$version/bin/linux/$(lab_architecture)
        mkdir -p "$dir"
        cp -alf "$source/." "$dir"
        source=$(images "$version")
        cp -alf "$source/." "$LAB_STATE/registry"
    done
    source=$(credentials)
    cp "$source"/registry.{crt,key} "$LAB_SOURCE/files/registry.yml" "$LAB_STATE"

    serve_files
    start_server registry /usr/bin/docker-registry serve /srv/registry.yml
    retry 30 hub curl -fsS --cacert "$source/ca.crt" "https://$LAB_REGISTRY/v2/"
}

# serve_suite SUITE: the packages and the runtime of a suite other than trixie, under SUITE/.
serve_suite() {
    local source
    source=$(runtime_downloads "$1")
    mkdir -p "$LAB_STATE/www/$1"
    cp -alf "$source/." "$LAB_STATE/www/$1"
}

# serve_debs PACKAGE...: an apt repository with these and what they depend on. `use_debs` adds it to nodes.
serve_debs() {
    local source
    source=$(cached "debs-$1" "$(declare -f index_debs)" build_debs "$(root_with "$@")")
    cp -alf "$source/debs" "$LAB_STATE/www"
}

build_debs() { index_debs "$2" "$1/debs"; }

use_debs() {
    local node
    for node; do on "$node" "echo 'deb [trusted=yes] $LAB_FILES/debs ./' >>/etc/apt/sources.list"; done
}

serve_files() {
    start_server files /usr/bin/busybox httpd -f -vv -p "$LAB_NET.1:80" -h /srv/www
    retry 30 hub curl -fsS "$LAB_FILES/debian/Packages"
}

# balance NODE...: haproxy on balancer.lab.test:6443, in front of these API servers.
balance() {
    local node
    cp "$LAB_SOURCE/files/haproxy.cfg" "$LAB_STATE"
    for node; do echo "    server $node $(node_address "$node"):6443"; done >>"$LAB_STATE/haproxy.cfg"
    stop_cgroup "$(lab_cgroup)/balancer"
    start_server balancer /usr/sbin/haproxy -db -f /srv/haproxy.cfg
}
