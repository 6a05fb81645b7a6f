# shellcheck shell=bash
# Join a control plane, renew the certificates, remove live and dead nodes, reset, and install again.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

serve 1.33.4
up cp1 cp2 w1
balance cp1 cp2
enter_site
cat >inventory/group_vars/all/site.yml <<END
kube_version: 1.33.4
kube_control_plane_endpoint: balancer.$LAB_DOMAIN:6443
kube_hooks: {before_drain: [{role: site_notify}]}
END
nodes() { kc get nodes -o 'jsonpath={.items[*].metadata.name}'; }
etcd_members() { kc -n kube-system exec etcd-cp1 -- etcdctl --cacert /etc/kubernetes/pki/etcd/ca.crt --cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key member list | cut -d, -f3 | sort | xargs; }
served_serial() { hub openssl s_client -connect "$1.$LAB_DOMAIN:6443" </dev/null 2>/dev/null | openssl x509 -noout -serial; }
stored_serial() { on "$1" cat /etc/kubernetes/pki/apiserver.crt | openssl x509 -noout -serial; }
leftovers() { on "$1" 'pgrep -lx "etcd|kube-.*|coredns|pause"; ls -d /etc/kubernetes/*.conf /var/lib/etcd/* /etc/cni/net.d/*; ip route | grep 10.244; iptables-save | grep -v KUBE | grep 10.244; true' 2>/dev/null; }

play 0 install.yml

log "install.yml joins a new control plane"
more_hosts kube_control_plane cp2
play 0 install.yml
same "nodes" 'cp1 cp2 w1' "$(nodes)"
same "etcd's members" 'cp1 cp2' "$(etcd_members)"

log "renew-certs.yml gives each API server a new certificate, and it serves that one"
before=$(served_serial cp1 && served_serial cp2)
leaves_alone 'cp1 cp2' play 0 renew-certs.yml --check
play 0 renew-certs.yml
for node in cp1 cp2; do
    same "the certificate that $node serves" "$(stored_serial "$node")" "$(served_serial "$node")"
    holds "it is new" test "${before/"$(served_serial "$node")"/}" = "$before"
done

log "remove-node.yml refuses a wrong name and the last control plane"
play 2 remove-node.yml -e kube_remove=w9
said 'Name hosts of'
play 2 remove-node.yml -e kube_remove=cp1,cp2
said 'No control plane that stays'
leaves_alone 'cp1 cp2 w1' play 0 remove-node.yml -e kube_remove=cp2 --check

log "It drains a control plane, takes it out of etcd and resets it"
play 0 remove-node.yml -e kube_remove=cp2
said 'before_drain on cp2'
same "nodes" 'cp1 w1' "$(nodes)"
same "etcd's members" 'cp1' "$(etcd_members)"
same "what is left on cp2" '' "$(leftovers cp2)"
play 0 remove-node.yml -e kube_remove=cp2
changed_nothing
rm "$LAB_STATE/more-hosts.ini"
power_off cp2
check_pods_and_dns

log "A dead node is removed only on the operator's word"
power_off w1
play 2 remove-node.yml -e kube_remove=w1
said 'w1 cannot be reached'
play 0 remove-node.yml -e kube_remove=w1 -e kube_remove_unreachable=true
same "nodes" 'cp1' "$(nodes)"
up w1

log "reset.yml asks first"
same "kinds of leftover on a live node" 3 "$(leftovers cp1 | grep -cE ' etcd$|/admin.conf|MASQUERADE')"
leaves_alone cp1 play 2 reset.yml
said 'no terminal on which to ask'
leaves_alone cp1 play 2 reset.yml --limit cp1 -e kube_reset=yes
said 'remove-node.yml drains'
reset_answering() { echo "$1" | hub script -qec "${MUSTER@Q} run reset.yml" /dev/null; }
leaves_alone cp1 eval '! reset_answering no'
reset_answering yes
same "what is left" '' "$(leftovers cp1 && leftovers w1)"
play 0 reset.yml
changed_nothing

log "The machines take a new cluster"
play 0 install.yml
check_pods_and_dns
