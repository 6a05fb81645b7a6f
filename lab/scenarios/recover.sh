# shellcheck shell=bash
# Three control planes behind a virtual address: its holder is cut off, one is lost, and then two.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

virtual=$LAB_NET.100
nodes() { kc get nodes -o 'jsonpath={.items[*].metadata.name}'; }
holders() { for node in cp1 cp2 cp3; do on "$node" "ip -o address show to $virtual | grep -q . && hostname" || true; done; }
members() {
    local pki=/etc/kubernetes/pki/etcd
    kc -n kube-system exec "etcd-${LAB_ADMIN:-cp1}" -- etcdctl --cacert $pki/ca.crt --cert $pki/peer.crt --key $pki/peer.key \
        member list </dev/null | cut -d, -f3 | sort | xargs
}
new_machines() { up "$@" && use_debs "$@"; }

serve 1.33.4
serve_debs keepalived haproxy
new_machines cp1 cp2 cp3
enter_site
machines 'cp1 cp2 cp3' 'cp1 cp2 cp3'
settings <<END
kube_virtual_address: $virtual
kube_encrypt_secrets: true
END
play 0 install.yml
same "the kubeconfig's server" "https://$virtual:16443" "$(own_kubectl config view -o 'jsonpath={.clusters[0].cluster.server}')"
open_ledger 4711
play 0 install.yml
changed_nothing

log "The virtual address keeps answering while its holder is cut off"
holder=$(holders)
same "holders" 1 "$(wc -w <<<"$holder")"
ip -n "$LAB_HUB" link set "$holder" down
start=$SECONDS
retry 60 own_kubectl --request-timeout=3s create configmap while-cut-off
log "the API took a write $((SECONDS - start)) s after the cut"
for _ in {1..10}; do own_kubectl --request-timeout=20s get secret ledger -o name; done

log "That machine is lost, and a new one takes its place"
LAB_ADMIN=$(printf '%s\n' cp1 cp2 cp3 | grep -vx "$holder" | tail -1)
play 2 recover.yml
said "host-unreachable.* $holder could not be looked at"
destroy "$holder"
new_machines "$holder"
play 0 recover.yml -e kube_assume_yes=true
said "none of the cluster's data is lost" "lost members out of etcd: $holder"
same "etcd's members" 'cp1 cp2 cp3' "$(members)"
same "holders" 1 "$(holders | wc -w)"

log "A member that works is never given up"
LAB_ADMIN=cp2
machines 'cp1 cp2' ''
play 2 recover.yml -e kube_assume_yes=true
said 'member-alive.*cp3'

log "Two of the three are lost. One is replaced"
kc create configmap last-write
destroy cp1 cp3
new_machines cp1
machines 'cp1 cp2' 'cp1 cp2'
leaves_alone cp2 play 0 recover.yml --check
said "The data on cp2 becomes the cluster's" 'LOST: any write'
play 0 recover.yml -e kube_assume_yes=true
same "nodes" 'cp1 cp2' "$(nodes)"
same "etcd's members" 'cp1 cp2' "$(members)"
holds "the last write is there" own_kubectl get configmap last-write
ledger_says 4711
check_version 1.33.4
play 0 recover.yml
changed_nothing
