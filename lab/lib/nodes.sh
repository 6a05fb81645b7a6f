# shellcheck shell=bash
# Nodes: systemd in namespaces of its own, on an overlay of a cached root.

LAB_NODE_NAMES=(cp{1..9} w{1..9} n{1..9})

node_address() {
    case $1 in
        cp[1-9]) echo "$LAB_NET.1${1#cp}" ;;
        w[1-9]) echo "$LAB_NET.2${1#w}" ;;
        n[1-9]) echo "$LAB_NET.3${1#n}" ;;
        *) die "nodes are named cp1..cp9, w1..w9 and n1..n9, not $1" ;;
    esac
}

# up [--suite SUITE] [--no-runtime] [--packages A,B] NODE...: the options shape a new disk; a stopped
# node keeps its own.
up() {
    local suite=trixie runtime=(containerd) packages=() node
    while [[ ${1:-} == -* ]]; do
        case $1 in
            --suite) suite=${2:?--suite needs a name} && shift ;;
            --no-runtime) runtime=() ;;
            --packages) IFS=, read -ra packages <<<"${2:?--packages needs a list}" && shift ;;
            *) die "unknown option $1" ;;
        esac
        shift
    done
    (($#)) || die "name the nodes to boot"
    for node; do node_address "$node" >/dev/null; done
    hub_up
    for node; do
        [ -e "$LAB_STATE/nodes/$node/lower" ] || suite_disk "$node" "$suite" "${runtime[@]}" "${packages[@]}"
        boot "$node"
    done
    write_known_hosts
    each await_boot "$@"
}

write_known_hosts() {
    local node
    for node in "$LAB_STATE"/nodes/*; do
        echo "${node##*/}.$LAB_DOMAIN,${node##*/},$(node_address "${node##*/}") $(<"$node/host_key.pub")"
    done >"$LAB_STATE/home/.ssh/known_hosts"
}

# suite_disk NODE SUITE [PACKAGE...]
suite_disk() {
    local root
    root=$(suite_root "${@:2}")
    new_disk "$1" "$root"
    [ "$2" = trixie ] ||
        echo "deb [trusted=yes] $LAB_FILES/$2/debian ./" >"$LAB_STATE/nodes/$1/upper/etc/apt/sources.list"
}

# new_disk NODE ROOT: what makes this node differ from the shared root.
new_disk() {
    local node=$1 dir=$LAB_STATE/nodes/$1 keys unit owner
    local upper=$dir/upper
    keys=$(credentials)
    rm -rf --one-file-system "$dir"
    mkdir -p "$dir"/{work,root,containerd,kubelet,masks} \
        "$upper"/etc/{apt,ssh,ssl/certs,systemd/{system,journald.conf.d}} "$upper/usr/local/share/ca-certificates"

    echo "$node" >"$upper/etc/hostname"
    tr -d - </proc/sys/kernel/random/uuid >"$upper/etc/machine-id"
    cp "$LAB_STATE"/etc/{hosts,resolv.conf} "$upper/etc/"
    echo "deb [trusted=yes] $LAB_FILES/debian ./" >"$upper/etc/apt/sources.list"
    cp "$keys/ca.crt" "$upper/usr/local/share/ca-certificates/lab.crt"
    cat "$2/etc/ssl/certs/ca-certificates.crt" "$keys/ca.crt" >"$upper/etc/ssl/certs/ca-certificates.crt"

    ssh-keygen -q -t ed25519 -N '' -C "$node" -f "$upper/etc/ssh/ssh_host_ed25519_key"
    cp "$upper/etc/ssh/ssh_host_ed25519_key.pub" "$dir/host_key.pub"
    mkdir "$upper/home"
    for owner in root home/admin; do
        install -d -m 700 "$upper/$owner" "$upper/$owner/.ssh"
        install -m 600 "$keys/id_ed25519.pub" "$upper/$owner/.ssh/authorized_keys"
        chown -R --reference="$2/$owner" "$upper/$owner"
    done

    # These would reach for the machine's kernel, or wake up in the middle of a test.
    printf '[Journal]\nReadKMsg=no\nAudit=\n' >"$upper/etc/systemd/journald.conf.d/lab.conf"
    for unit in systemd-{modules-load,binfmt,pstore}.service getty.target timers.target \
        proc-sys-fs-binfmt_misc.automount sys-kernel-{config,debug,tracing}.mount \
        sys-fs-fuse-connections.mount dev-hugepages.mount; do
        ln -s /dev/null "$upper/etc/systemd/system/$unit"
    done
    ln -s "$2" "$dir/lower"
}

boot() {
    local node=$1 namespace=$LAB_NAME-$1
    [ ! -d "$(lab_cgroup)/$node" ] || die "$node is already up in the lab $LAB_NAME"
    ip netns add "$namespace"
    ip -n "$LAB_HUB" link add "$node" type veth peer name eth0 netns "$namespace"
    ip -n "$LAB_HUB" link set "$node" master br0 up
    ip -n "$namespace" -batch - <<END
link set lo up
link set eth0 address 02:00:00:00:01:$(node_address "$node" | cut -d. -f4) up
addr add $(node_address "$node")/24 dev eth0
route add default via $LAB_NET.1
END
    start_in_cgroup "$node" "$LAB_STATE/logs/$node.log" nsenter "--net=/run/netns/$namespace" \
        unshare --mount --pid --uts --ipc --cgroup --fork "$LAB_SOURCE/files/boot" "$LAB_STATE/nodes/$node"
}

# networkd_settings NODE: its address and gateway, for systemd-networkd.
networkd_settings() {
    printf '[Match]\nName=eth0\n[Network]\nAddress=%s/24\nGateway=%s.1\nLinkLocalAddressing=no\n' \
        "$(node_address "$1")" "$LAB_NET"
}

# Until the boot is over, only root may log in.
await_boot() {
    (retry 90 on "$1" 'test ! -e /run/nologin') || die "$1 did not boot"$'\n'"$(tail "$LAB_STATE/logs/$1.log")"
}

# power_off NODE...: the disks are kept.
power_off() {
    local node
    for node; do
        node_address "$node" >/dev/null
        [ -e "/run/netns/$LAB_NAME-$node" ] || [ -d "$(lab_cgroup)/$node" ] || continue
        stop_cgroup "$(lab_cgroup)/$node"
        # The kernel frees a namespace's links late, and the next boot needs this name.
        ip -n "$LAB_HUB" link del "$node" 2>/dev/null || true
        # A node with its own kernel has none.
        [ ! -e "/run/netns/$LAB_NAME-$node" ] || ip netns del "$LAB_NAME-$node"
    done
}

# destroy NODE...: cut the power, and throw the disks away.
destroy() {
    local node
    power_off "$@"
    for node; do rm -rf --one-file-system "$LAB_STATE/nodes/$node"; done
}

down() {
    stop_cgroup "$(lab_cgroup)"
    power_off "${LAB_NODE_NAMES[@]}"
    hub_down
}

wipe() {
    down
    rm -rf --one-file-system "$LAB_STATE"
}

# save NAME: stop the lab and keep a copy of the nodes' disks.
save() {
    local saved=$LAB_DIR/saved/${1//\//_}
    down
    rm -rf --one-file-system "$saved" "$saved.partial"
    copy_disks "$LAB_STATE/nodes" "$saved.partial"
    mv "$saved.partial" "$saved"
}

# restore NAME: stop the lab and put saved disks in place of the nodes'.
restore() {
    local saved=$LAB_DIR/saved/${1//\//_}
    [ -d "$saved" ] || die "no disks were saved as $1"
    down
    rm -rf --one-file-system "$LAB_STATE/nodes"
    copy_disks "$saved" "$LAB_STATE/nodes"
}

# copy_disks FROM TO: images are most of a disk and are never written to, so they are only linked.
copy_disks() {
    local images=(-path '*/containerd/*.content/blobs' -o -path '*/containerd/*.overlayfs/snapshots') folder
    mkdir -p "$2"
    tar -C "$1" -c --xattrs --xattrs-include='*' --sparse --warning=no-file-ignored \
        --exclude='*/containerd/*.content/blobs' --exclude='*/containerd/*.overlayfs/snapshots' . |
        tar -C "$2" -x --xattrs --xattrs-include='*' --numeric-owner
    find "$1" -maxdepth 4 \( "${images[@]}" \) -printf '%P\n' | while read -r folder; do
        cp -al "$1/$folder" "$2/$folder"
    done
}
