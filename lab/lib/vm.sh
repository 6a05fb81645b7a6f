# shellcheck shell=bash
# Nodes with a kernel of their own: QEMU in software emulation, on a tap in the hub. x86-64 only.

# in_qemu_root NODE: sets `enter`, a command that runs another in QEMU's root, with the node's folder as
# /srv and, until it has an image, its files as /mnt.
in_qemu_root() {
    local qemu
    qemu=$(root_with e2fsprogs qemu-system-x86)
    # shellcheck disable=SC2016
    enter=(nsenter "--net=/run/netns/$LAB_HUB" unshare --mount sh -ec '
        mount --bind "$0" "$1/srv"
        mount -t tmpfs tmpfs "$1/dev"
        cp -a /dev/null /dev/urandom /dev/net "$1/dev"
        [ -e "$0/disk.img" ] ||
            mount -t overlay -o "lowerdir=$(readlink "$0/lower"),upperdir=$0/upper,workdir=$0/work" overlay "$1/mnt"
        exec env -i PATH=/usr/sbin:/usr/bin "$(command -v chroot)" "$@"' "$LAB_STATE/nodes/$1" "$qemu")
}

# vm_disk NODE SUITE [PACKAGE...]: a node's usual files, with a kernel and systemd-networkd.
vm_disk() {
    local node=$1 dir=$LAB_STATE/nodes/$1
    [ "$(lab_architecture)" = amd64 ] || die "a node with its own kernel needs x86-64"
    hub_up
    # tiny-initramfs only satisfies the kernel's package.
    suite_disk "$@" linux-image-cloud-amd64 tiny-initramfs udev
    # What keeps a namespace node off the machine's kernel has no place here.
    find "$dir/upper/etc/systemd" ! -type d ! -name timers.target ! -name getty.target -delete
    mkdir -p "$dir"/upper/etc/systemd/{network,system/multi-user.target.wants}
    # Without its wait-online service, so that the link comes after the services that need it.
    ln -s /usr/lib/systemd/system/systemd-networkd.service "$dir/upper/etc/systemd/system/multi-user.target.wants/"
    networkd_settings "$node" >"$dir/upper/etc/systemd/network/eth0.network"
    echo '/dev/nvme0n1 / ext4 defaults 0 0' >"$dir/upper/etc/fstab"
    cp -L "$dir/lower/vmlinuz" "$dir/kernel"
}

# vm_edit NODE SCRIPT [ARGUMENT...]: run it among the node's files, at the machine's speed. Only before
# the first `vm_up`.
vm_edit() {
    local enter
    in_qemu_root "$1"
    "${enter[@]}" chroot /mnt sh -ec "$2" sh "${@:3}"
}

# vm_up NODE [KERNEL_ARGUMENT...]: NVMe and ext4 are built into the cloud kernel, so it needs no initrd.
vm_up() {
    local node=$1 enter address
    address=$(node_address "$node")
    [ ! -d "$(lab_cgroup)/$node" ] || die "$node is already up in the lab $LAB_NAME"
    in_qemu_root "$node"
    [ -e "$LAB_STATE/nodes/$node/disk.img" ] ||
        "${enter[@]}" env EXT2FS_NO_MTAB_OK=1 mke2fs -q -t ext4 -E lazy_itable_init=0 -d /mnt /srv/disk.img 8G
    ip -n "$LAB_HUB" tuntap add "$node" mode tap
    ip -n "$LAB_HUB" link set "$node" master br0 up
    start_in_cgroup "$node" "$LAB_STATE/logs/$node.log" "${enter[@]}" qemu-system-x86_64 \
        -accel tcg -machine q35 -cpu Nehalem -m 2G -nodefaults -display none -serial stdio \
        -drive if=none,id=disk,file=/srv/disk.img,format=raw,cache=unsafe -device nvme,drive=disk,serial=lab \
        -netdev "tap,id=hub,ifname=$node,script=no,downscript=no" \
        -device "virtio-net-pci,netdev=hub,romfile=,mac=02:00:00:00:01:${address##*.}" \
        -kernel /srv/kernel -append "root=/dev/nvme0n1 rw rootwait console=ttyS0 net.ifnames=0 mitigations=off quiet ${*:2}"
    write_known_hosts
    vm_await "$node"
}

# vm_await NODE [OLD_BOOT_ID]
vm_await() {
    (retry 400 on "$1" "test ! -e /run/nologin && ! grep -qx '${2:-}' /proc/sys/kernel/random/boot_id") ||
        die "$1 did not boot"$'\n'"$(tail "$LAB_STATE/logs/$1.log")"
}

vm_reboot() {
    local before
    before=$(on "$1" cat /proc/sys/kernel/random/boot_id)
    on "$1" systemctl reboot || true
    vm_await "$1" "$before"
}

# cpu_seconds NODE: what it has cost the machine since its power came on.
cpu_seconds() { awk '$1 == "usage_usec" { printf "%d\n", $2 / 1e6 }' "$(lab_cgroup)/$1/cpu.stat"; }

# The kubelet's configuration is the whole cluster's, so cp1 gets the lab's as a patch. kube-proxy's is
# too, and must keep off the machine's conntrack table.
enter_site_with_defaults_for_w1() {
    local settings
    settings=$(muster inventory -i inventory --host cp1)
    cd "$LAB_STATE" || exit
    mkdir -p inventory/{group_vars,host_vars}
    cp "$LAB_CHECKOUT/inventory/hosts.yml" inventory/
    jq '{ansible_user, kube_version, kube_download_url, kube_image_repo, kube_proxy_config}' \
        <<<"$settings" >inventory/group_vars/all.json
    jq '.kubeadm_patches = [{target: "kubeletconfiguration", patch: .kube_kubelet_config}] | del(.kube_kubelet_config)' \
        <<<"$settings" >inventory/host_vars/cp1.json
    runtime_settings forky >inventory/host_vars/w1.yml
}
