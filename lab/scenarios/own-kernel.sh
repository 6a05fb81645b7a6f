# shellcheck shell=bash
# A worker with its own kernel and containerd 2 joins with the defaults, is upgraded, and reboots.

# shellcheck source=lab/lib/vm.sh
. "$LAB_SOURCE/lib/vm.sh"

# As on Ubuntu's and Red Hat's cloud images, br_netfilter is in a package that is not installed.
move_module_into_a_package() {
    local disk=$LAB_STATE/nodes/w1/upper repository=$LAB_STATE/www/extra
    # shellcheck disable=SC2016
    vm_edit w1 'kernel=$(ls /usr/lib/modules) modules=usr/lib/modules/$kernel
        mkdir -p /deb/DEBIAN "/deb/$modules/kernel/net/bridge"
        cp /$modules/modules.dep /$modules/modules.dep.bin "/deb/$modules"
        mv /$modules/kernel/net/bridge/br_netfilter.* "/deb/$modules/kernel/net/bridge"
        depmod "$kernel"
        printf "%s\n" "Package: linux-modules-extra-$kernel" "Version: 1" "Architecture: all" \
            "Replaces: linux-modules-$kernel, linux-image-$kernel" \
            "Maintainer: lab" "Description: br_netfilter" >/deb/DEBIAN/control
        dpkg-deb --build /deb /extra.deb >/dev/null
        dpkg-deb --field /extra.deb >/extra.fields
        rm -r /deb'
    mkdir "$repository"
    mv "$disk/extra.deb" "$repository"
    printf '%s\nFilename: ./extra.deb\nSize: %s\nSHA256: %s\n' "$(<"$disk/extra.fields")" \
        "$(stat -c %s "$repository/extra.deb")" "$(sha256sum <"$repository/extra.deb" | head -c 64)" >"$repository/Packages"
    echo "deb [trusted=yes] $LAB_FILES/extra ./" >>"$disk/etc/apt/sources.list"
}

# A pod's limits reach the kernel through systemd's slices, and are enforced.
check_limits() {
    kc create -f - <<END
apiVersion: v1
kind: Pod
metadata: {name: greedy}
spec:
  nodeName: w1
  restartPolicy: Never
  containers:
  - name: greedy
    image: $LAB_REGISTRY/toolbox:1
    args: [-c, 'cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max; x=x; while :; do x=\$x\$x; done']
    resources: {limits: {memory: 32Mi, cpu: 500m}}
END
    kc wait pod/greedy --timeout=300s '--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}=OOMKilled'
    same "the pod's limits" '33554432 50000 100000' "$(kc logs greedy | xargs)"
    holds "the pods are in systemd's slices" on w1 test -d /sys/fs/cgroup/kubepods.slice
}

check_kernel() {
    same "active swap" '' "$(on w1 tail -n+2 /proc/swaps)"
    holds "the modules are loaded" on w1 'test -e /sys/module/br_netfilter -a -e /sys/module/overlay'
}

w1_has_rebooted() {
    [ "$(kc get node w1 -o 'jsonpath={.status.nodeInfo.bootID}')" != "$1" ] && kc wait node/w1 --for=condition=Ready --timeout=1s
}

serve 1.33.4 1.34.3
serve_suite forky
up cp1
# With the programs that Kubernetes runs: `containerd-2` installs those, at the machine's speed.
vm_disk w1 forky conntrack ethtool iptables socat
move_module_into_a_package
timed "w1 booted" vm_up w1
enter_site_with_defaults_for_w1
on w1 'fallocate -l 128M /swap.img && chmod 600 /swap.img && mkswap -q /swap.img &&
    echo /swap.img none swap sw 0 0 >>/etc/fstab && swapon -a'
holds "w1 lacks br_netfilter" on w1 '! modprobe br_netfilter 2>/dev/null'

play 0 install.yml -e kube_version=1.33.4
check_kernel

play 0 upgrade.yml
check_version 1.34.3

boot_id=$(kc get node w1 -o 'jsonpath={.status.nodeInfo.bootID}')
timed "w1 rebooted" vm_reboot w1
retry 300 w1_has_rebooted "$boot_id"
check_kernel
check_limits
check_pods_and_dns
log "w1 cost $(cpu_seconds w1) CPU seconds"
