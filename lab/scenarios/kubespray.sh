# shellcheck shell=bash
# CHECKOUT [muster|ansible]: unmodified kubespray installs 1.33.4 and upgrades it to 1.34.3.

# shellcheck source=lab/lib/ansible.sh
. "$LAB_SOURCE/lib/ansible.sh"

[ -f "${1:-}/cluster.yml" ] || die "usage: lab/test kubespray ABSOLUTE_PATH_TO_CHECKOUT [muster|ansible]"
checkout=$(realpath "$1")
runner=${2:-muster}
[[ $runner =~ ^(muster|ansible)$ ]] || die "the runner is muster or ansible, not $runner"
kubespray_files=$LAB_SOURCE/kubespray
inventory=$LAB_STATE/kubespray-inventory
records=$LAB_DIR/kubespray

# muster needs ansible-core too, for the module_utils that kubespray's own `kube` module imports.
mapfile -t requirements < <(grep '^[a-z]' "$checkout/requirements.txt")
ansible=$(ansible_environment "${requirements[@]}")

present=(ca-certificates iputils-ping kmod python3-apt)
wanted=(apparmor apt-transport-https bash-completion conntrack curl e2fsprogs ebtables ipset iptables
    libseccomp2 nftables rsync socat unzip xfsprogs)

# build_files FOLDER TOOLS_ROOT PACKAGES_ROOT: the runtime and etcd as kubespray expects them, and debs.
build_files() {
    local www=$1 tools=$2 etcd name
    etcd=etcd-v$(upstream_version "$tools" etcd-server)-linux-$(lab_architecture)
    pack() { tar -I 'gzip -1' -cf "$www/$1.tar.gz" "${@:2}"; }
    pack containerd -C "$tools/usr" bin/{containerd,containerd-shim-runc-v2,ctr}
    pack etcd -C "$tools/usr/bin" --transform "s,^,$etcd/," etcd etcdctl etcdutl
    pack cni -C "$tools/usr/lib/cni" .
    for name in crictl nerdctl; do pack "$name" -C "$kubespray_files" --transform "s/.*/$name/" stand-in; done
    cp "$tools/usr/sbin/runc" "$www"
    index_debs "$3" "$www/debian"
}

describe_files() {
    local tools=$1 file version program
    printf 'lab_versions: {containerd: %s, runc: %s, cni: %s, etcd: %s}\n' \
        "$(upstream_version "$tools" containerd)" "$(upstream_version "$tools" runc)" \
        "$(upstream_version "$tools" containernetworking-plugins)" "$(upstream_version "$tools" etcd-server)"
    echo 'lab_checksums:'
    for file in "$LAB_STATE"/www/kubespray/{runc,*.tar.gz}; do
        echo "  ${file##*/}: sha256:$(sha256sum <"$file" | head -c 64)"
    done
    for version in 1.33.4 1.34.3; do
        for program in kubeadm kubelet kubectl; do
            echo "  $program-$version: sha256:$(head -c 64 "$(kubernetes_programs "$version")/$program.sha256")"
        done
    done
}

pod_subnet() { echo "10.244.$(node_address "$1" | cut -d. -f4).0/24"; }

# prepare NODE PEER
prepare() {
    on "$1" bash -e <<END
echo 'deb [trusted=yes] $LAB_FILES/kubespray/debian ./' >/etc/apt/sources.list
apt-get -qq update
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
# Debian's containerd looks there. Without it, nodes are Ready and yet no pod gets a network.
ln -sT /opt/cni/bin /usr/lib/cni
# kubespray raises this machine-wide limit, and has no switch for it.
cat /proc/sys/fs/inotify/max_user_instances >/run/max_user_instances
mount --bind /run/max_user_instances /proc/sys/fs/inotify/max_user_instances
ip route add $(pod_subnet "$2") via $(node_address "$2")
install -D -m 644 /dev/stdin /etc/cni/net.d/10-lab.conflist <<CNI
{"cniVersion": "1.0.0", "name": "lab", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": "$(pod_subnet "$1")"}]]}}]}
CNI
END
}

# kubespray PLAYBOOK [ARGUMENT...]: run it, and keep its output and its tasks' outcomes.
kubespray() {
    local command=("$MUSTER" run) record=$records/${1%.yml}.$runner
    [ "$runner" = muster ] || command=("$ansible/bin/ansible-playbook")
    timed "$1 under $runner" hub env -C "$checkout" PATH="$ansible/bin:$PATH" PYTHONDONTWRITEBYTECODE=1 \
        ANSIBLE_CACHE_PLUGIN_CONNECTION="$LAB_STATE/facts" ANSIBLE_CALLBACKS_ENABLED= \
        "${command[@]}" -i "$inventory/hosts.yml" --become "$@" </dev/null > >(tee "$record.log")
    awk -f "$kubespray_files/outcomes.awk" "$record.log" >"$record.outcomes"
}

serve 1.33.4 1.34.3
tools=$(tools_root)
packages=$(root_with "${wanted[@]}")
files=$(cached kubespray-files "$(<"$kubespray_files/stand-in")" build_files "$tools" "$packages")
cp -al "$files" "$LAB_STATE/www/kubespray"
cp -r "$kubespray_files/inventory" "$inventory"
describe_files "$tools" >"$inventory/group_vars/all/files.yml"
mkdir -p "$records"

up --no-runtime --packages "$(IFS=, && echo "${present[*]}")" cp1 w1
prepare cp1 w1
prepare w1 cp1

kubespray cluster.yml
retry 180 kc -n kube-system wait pods --all --for=condition=Ready --timeout=10s
check_version 1.33.4
check_pods_and_dns

kubespray upgrade-cluster.yml -e kube_version=1.34.3
retry 180 kc -n kube-system rollout status daemonset/kube-proxy --timeout=10s
retry 180 kc -n kube-system wait pods --all --for=condition=Ready --timeout=10s
check_version 1.34.3
check_pods_and_dns

for playbook in cluster upgrade-cluster; do
    if [ -f "$records/$playbook.ansible.outcomes" ] && [ -f "$records/$playbook.muster.outcomes" ]; then
        log "$playbook.yml: outcomes that differ between the latest runs of Ansible (<) and muster (>)"
        diff "$records/$playbook".{ansible,muster}.outcomes || (($? == 1))
    fi
done
