# shellcheck shell=bash
# The system's packages are updated with Kubernetes' held, and a worker with its own kernel reboots.

# shellcheck source=lab/lib/vm.sh
. "$LAB_SOURCE/lib/vm.sh"

# package NAME VERSION FILE: a deb with that one file, in the repository `updates`.
package() {
    local tree=$LAB_STATE/package repository=$LAB_STATE/www/updates deb=$1_$2.deb
    rm -rf "$tree"
    mkdir -p "$tree/DEBIAN" "$repository"
    echo "$2" | install -D -m 644 /dev/stdin "$tree$3"
    printf '%s\n' "Package: $1" "Version: $2" 'Architecture: all' 'Maintainer: lab' 'Description: lab' >"$tree/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$tree" "$repository/$deb" >/dev/null
    printf '%s\nFilename: ./%s\nSize: %s\nSHA256: %s\n\n' "$(<"$tree/DEBIAN/control")" "$deb" \
        "$(stat -c %s "$repository/$deb")" "$(sha256sum <"$repository/$deb" | head -c 64)" >>"$repository/Packages"
}

# shellcheck disable=SC2016
versions() { on "$1" 'dpkg-query -W -f "\${Package}=\${Version} " lab-tool cri-tools containerd.io' | xargs; }
boot_id() { on "$1" cat /proc/sys/kernel/random/boot_id; }

serve 1.34.3
serve_suite forky
up cp1
vm_disk w1 forky conntrack ethtool iptables socat
timed "w1 booted" vm_up w1
enter_site_with_defaults_for_w1
play 0 install.yml

log "The nodes get old packages, and the repository new ones"
package lab-tool 1 /usr/share/lab/tool
package cri-tools 1.33.0 /usr/share/lab/crictl
package containerd.io 1.7.1 /usr/share/lab/containerd
package lab-kernel 1 /usr/share/lab/kernel
for node in cp1 w1; do
    on "$node" "echo 'deb [trusted=yes] $LAB_FILES/updates ./' >/etc/apt/sources.list && apt-get -qq update &&
        apt-get -qq install lab-tool cri-tools containerd.io $([ $node = cp1 ] || echo lab-kernel) >/dev/null"
done
package lab-tool 2 /usr/share/lab/tool
package cri-tools 1.34.0 /usr/share/lab/crictl
package containerd.io 1.7.2 /usr/share/lab/containerd
package containerd.io 2.1.0 /usr/share/lab/containerd
package lab-kernel 2 /boot/vmlinuz-99-lab
boots=$(boot_id cp1 && boot_id w1)

log "A repository that does not answer is no reason to say that nothing is due"
on cp1 "echo 'deb [trusted=yes] http://files.$LAB_DOMAIN:81/ ./' >/etc/apt/sources.list.d/dead.list"
play 2 patch-nodes.yml --limit cp1
said 'Failed to fetch'
on cp1 rm /etc/apt/sources.list.d/dead.list

log "etcd's only member may be rebooted only on the operator's word"
play 2 patch-nodes.yml --check
said 'quorum-lost' 'update containerd.io, lab-kernel, lab-tool'
same "the packages on w1" 'containerd.io=1.7.1 cri-tools=1.33.0 lab-tool=1' "$(versions w1)"

play 0 patch-nodes.yml -e kube_waive=quorum-lost
for node in cp1 w1; do same "the packages on $node" 'containerd.io=1.7.2 cri-tools=1.33.0 lab-tool=2' "$(versions "$node")"; done
holds "cp1 needed no reboot" grep -qxF "$(boot_id cp1)" <<<"$boots"
holds "w1 has rebooted" test "$(grep -cxF "$(boot_id w1)" <<<"$boots")" = 0
same "the boot that its Node reports" "$(boot_id w1)" "$(kc get node w1 -o 'jsonpath={.status.nodeInfo.bootID}')"
same "cordoned nodes" '' "$(cordoned_nodes)"
check_version 1.34.3
play 0 patch-nodes.yml
said 'Nothing to do'
changed_nothing
