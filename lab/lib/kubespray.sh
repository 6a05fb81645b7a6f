# shellcheck shell=bash
# Unmodified kubespray in the lab: its downloads, its inventory and its nodes.

# shellcheck source=lab/lib/ansible.sh
. "$LAB_SOURCE/lib/ansible.sh"

KUBESPRAY_INVENTORY=$LAB_STATE/kubespray-inventory
KUBESPRAY_RECORDS=$LAB_DIR/kubespray

# use_kubespray CHECKOUT: serve what it downloads, and make its inventory. Call `serve` first.
use_kubespray() {
    local requirements tools packages files
    [ -f "$1/cluster.yml" ] || die "give the absolute path of a checkout of kubespray, not '$1'"
    KUBESPRAY=$(realpath "$1")
    # muster needs ansible-core too, for the module_utils that kubespray's own `kube` module imports.
    mapfile -t requirements < <(grep '^[a-z]' "$KUBESPRAY/requirements.txt")
    KUBESPRAY_ANSIBLE=$(ansible_environment "${requirements[@]}")
    tools=$(tools_root)
    packages=$(root_with apparmor apt-transport-https bash-completion conntrack curl e2fsprogs ebtables ipset \
        iptables libseccomp2 nftables rsync socat unzip xfsprogs)
    files=$(cached kubespray-files "$(<"$LAB_SOURCE/kubespray/stand-in")" build_kubespray_files "$tools" "$packages")
    cp -al "$files" "$LAB_STATE/www/kubespray"
    cp -r "$LAB_SOURCE/kubespray/inventory" "$KUBESPRAY_INVENTORY"
    describe_kubespray_files "$tools" >"$KUBESPRAY_INVENTORY/group_vars/all/files.yml"
    mkdir -p "$KUBESPRAY_RECORDS"
}

# build_kubespray_files FOLDER TOOLS_ROOT PACKAGES_ROOT: the runtime and etcd as kubespray expects
# them, with checksums beside them as on the release sites, and debs.
build_kubespray_files() {
    local www=$1 tools=$2 etcd name runc
    etcd=etcd-v$(upstream_version "$tools" etcd-server)-linux-$(lab_architecture)
    runc=runc.$(lab_architecture)
    pack() { tar -I 'gzip -1' -cf "$www/$1.tar.gz" "${@:2}"; }
    pack containerd -C "$tools/usr" bin/{containerd,containerd-shim-runc-v2,ctr}
    pack etcd -C "$tools/usr/bin" --transform "s,^,$etcd/," etcd etcdctl etcdutl
    pack cni -C "$tools/usr/lib/cni" .
    for name in crictl nerdctl; do pack "$name" -C "$LAB_SOURCE/kubespray" --transform "s/.*/$name/" stand-in; done
    cp "$tools/usr/sbin/runc" "$www/$runc"
    env -C "$www" sha256sum "$runc" >"$www/runc.sha256sum"
    env -C "$www" sha256sum containerd.tar.gz >"$www/containerd.tar.gz.sha256sum"
    env -C "$www" sha256sum cni.tar.gz >"$www/cni.tar.gz.sha256"
    index_debs "$3" "$www/debian"
}

describe_kubespray_files() {
    local tools=$1 file version program
    printf 'lab_versions: {containerd: %s, runc: %s, cni: %s, etcd: %s}\n' \
        "$(upstream_version "$tools" containerd)" "$(upstream_version "$tools" runc)" \
        "$(upstream_version "$tools" containernetworking-plugins)" "$(upstream_version "$tools" etcd-server)"
    echo 'lab_checksums:'
    for file in "$LAB_STATE"/www/kubespray/{"runc.$(lab_architecture)",*.tar.gz}; do
        echo "  ${file##*/}: sha256:$(sha256sum <"$file" | head -c 64)"
    done
    for version in 1.33.4 1.34.3; do
        for program in kubeadm kubelet kubectl; do
            echo "  $program-$version: sha256:$(head -c 64 "$(kubernetes_programs "$version")/$program.sha256")"
        done
    done
}

# up_for_kubespray NODE...: with Python, and a pod network that is not kubespray's to make.
up_for_kubespray() {
    local node
    up --no-runtime --packages ca-certificates,iputils-ping,kmod,python3-apt "$@"
    for node; do
        on "$node" bash -e <<END
echo 'deb [trusted=yes] $LAB_FILES/kubespray/debian ./' >/etc/apt/sources.list
apt-get -qq update
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
# Debian's containerd looks there. Without it, nodes are Ready and yet no pod gets a network.
ln -sT /opt/cni/bin /usr/lib/cni
# kubespray raises this machine-wide limit, and has no switch for it.
cat /proc/sys/fs/inotify/max_user_instances >/run/max_user_instances
mount --bind /run/max_user_instances /proc/sys/fs/inotify/max_user_instances
END
        network_by_hand "$node"
    done
}

# kubespray muster|ansible PLAYBOOK [ARGUMENT...]: run it, and keep its output and its tasks' outcomes.
kubespray() {
    local command=("$MUSTER" run) record=$KUBESPRAY_RECORDS/$LAB_NAME.${2%.yml}.$1
    [ "$1" = muster ] || command=("$KUBESPRAY_ANSIBLE/bin/ansible-playbook")
    timed "$2 under $1" hub env -C "$KUBESPRAY" PATH="$KUBESPRAY_ANSIBLE/bin:$PATH" PYTHONDONTWRITEBYTECODE=1 \
        ANSIBLE_CACHE_PLUGIN_CONNECTION="$LAB_STATE/facts" ANSIBLE_CALLBACKS_ENABLED= \
        "${command[@]}" -i "$KUBESPRAY_INVENTORY/hosts.yml" --become "${@:2}" </dev/null > >(tee "$record.log")
    awk -f "$LAB_SOURCE/kubespray/outcomes.awk" "$record.log" >"$record.outcomes"
}
