# shellcheck shell=bash
# CHECKOUT: kubespray installs three control planes with host etcd; muster upgrades, adds and removes nodes.

# shellcheck source=lab/lib/foreign.sh
. "$LAB_SOURCE/lib/foreign.sh"
# shellcheck source=lab/lib/kubespray.sh
. "$LAB_SOURCE/lib/kubespray.sh"

serve 1.33.4 1.34.3
serve_balancer nginx
use_kubespray "${1:-}"
export LAB_INVENTORY=$KUBESPRAY_INVENTORY/hosts.yml
settings=$KUBESPRAY_INVENTORY/group_vars

log "The inventory is kubespray's sample, with the lab's settings on top"
sed -i 's/^\(loadbalancer_apiserver_localhost:\) false/\1 true/' "$settings/all/lab.yml"
mv "$settings/all/offline.yml" "$settings/all/zz-offline.yml"
cp -r "$KUBESPRAY/inventory/sample/group_vars/." "$settings"
ln -s ../all/lab.yml "$settings/k8s_cluster/zz-lab.yml"
cat >"$settings/k8s_cluster/zz-site.yml" <<'END'
kubeadm_patches: [{target: kube-scheduler, patch: {metadata: {labels: {site: patched}}}}]
END
cat >"$LAB_INVENTORY" <<END
all: {vars: {ansible_user: root}}
kube_control_plane: {hosts: {cp1: , cp2: , cp3: }}
etcd: {children: {kube_control_plane: }}
kube_node: {hosts: {w1: }}
END
up_for_kubespray cp1 cp2 cp3 w1
kubespray muster cluster.yml
retry 180 kc -n kube-system wait pods --all --for=condition=Ready --timeout=10s
check_version 1.33.4
calls_own_balancer w1

etcd_processes() { for node in cp1 cp2 cp3; do on "$node" pgrep -x etcd; done; }
installers_files() { on "$1" 'cd /etc && sha256sum kubernetes/kubelet{-config.yaml,.env} containerd/config.toml'; }
before=$(etcd_processes && installers_files cp1 && installers_files w1)

log "muster upgrades it with that inventory"
sed -i 's/^kube_version: .*/kube_version: 1.34.3/' "$settings/all/lab.yml"
play 0 upgrade.yml
said 'WARNING \[etcd-outdated\]' 'WARNING \[installer-files-stale\].*/etc/kubernetes/kubeadm-config.yaml'
never_said 'single-endpoint|manifest-'
check_version 1.34.3
same "cordoned nodes" '' "$(cordoned_nodes)"
same "kube-proxy's server" https://127.0.0.1:6443 "$(proxy_server)"
calls_own_balancer w1
holds "etcd and kubespray's files are untouched" test "$before" = "$(etcd_processes && installers_files cp1 && installers_files w1)"
same "patched schedulers" 3 "$(kc -n kube-system get pods -l site=patched -o name | wc -l)"
# shellcheck disable=SC2016
holds "root's kubeconfig has the new certificate" on cp2 'grep -qF "$(grep client-key-data /etc/kubernetes/admin.conf)" .kube/config'

log "A worker that would get no pod network is refused before any change"
up --no-runtime w2
sed -i 's/{w1: }/{w1: , w2: }/' "$LAB_INVENTORY"
leaves_alone 'cp1 w2' play 2 install.yml
said 'network-not-automatic'

log "With one, it joins, and gets a load balancer as its peer has"
network_by_hand w2
leaves_alone 'cp1 w1' play 0 install.yml
same "nodes" 'cp1 cp2 cp3 w1 w2' "$(node_names)"
calls_own_balancer w2
retry 120 kc -n kube-system wait pods --all --for=condition=Ready --timeout=10s
check_version 1.34.3
check_pods_and_dns

log "A control plane leaves only while etcd's other members are healthy"
on cp2 systemctl stop etcd
leaves_alone cp3 play 2 remove-node.yml -e kube_remove=cp3
said 'etcd could lose its quorum'
on cp2 systemctl start etcd
retry 60 etcdctl_on cp1 endpoint health --cluster

log "Its etcd member stays, with its data and its vote"
etcdctl_on cp1 put before-removal kept
before=$(etcd_processes)
play 0 remove-node.yml -e kube_remove=cp3
said 'of the external etcd stays, with its data'
same "nodes" 'cp1 cp2 w1 w2' "$(node_names)"
same "etcd's processes" "$before" "$(etcd_processes)"
holds "no control plane runs on cp3" on cp3 '! pgrep -x "kube-apiserver|kubelet"'
holds "the member's data is on its disk" on cp3 grep -qa before-removal /var/lib/etcd/member/snap/db
on cp3 systemctl restart etcd
on cp2 systemctl stop etcd
retry 60 etcdctl_on cp3 put with-its-vote yes
same "what cp3's member holds" kept "$(etcdctl_on cp3 get before-removal --print-value-only)"
on cp2 systemctl start etcd
retry 60 etcdctl_on cp1 endpoint health --cluster
holds "the API answers" retry 120 kc get --raw /readyz
