# shellcheck shell=bash
# install.yml founds nothing while a control plane is away, and adds nodes to a live cluster.

serve 1.33.4 1.34.3
up cp1
up --no-runtime w1 w2

log "With a control plane unreachable, nothing is founded"
more_hosts kube_control_plane cp2
leaves_alone 'cp1 w1' play 4 install.yml -e kube_version=1.33.4
said 'control-plane-unreachable.* cp2 '
log "Nor when --limit leaves it out"
leaves_alone 'cp1 w1' play 2 install.yml -e kube_version=1.33.4 --limit cp1,w1
said 'control-plane-unreachable.* cp2 '
rm "$LAB_STATE/more-hosts.ini"

log "Nor on a machine that holds etcd's data"
on cp1 mkdir -p /var/lib/etcd/member
leaves_alone 'cp1 w1' play 2 install.yml -e kube_version=1.33.4
said 'etcd-data-present.*/var/lib/etcd'
never_said 'kubeadm reset'
on cp1 rm -r /var/lib/etcd

log "A kernel parameter that Kubernetes needs and cannot have stops the run"
play 2 install.yml -e kube_version=1.33.4 -e '{"kube_sysctl_required": {"net.ipv4.no_such_key": 1}}'
said 'Kubernetes needs net.ipv4.no_such_key'

log "An image that cannot be pulled stops the run before kubeadm"
play 2 install.yml -e kube_version=1.33.4 -e "kube_image_repo=$LAB_REGISTRY/nowhere"
said "cannot pull $LAB_REGISTRY/nowhere/pause.* in 4 attempts.*not found"
holds "kubeadm has not run" on cp1 test ! -e /etc/kubernetes/admin.conf

play 0 install.yml -e kube_version=1.33.4

log "A join that fails says why, and leaves no token behind"
more_hosts kube_node w2
play 2 install.yml -e '{"kubeadm_ignore_preflight_errors": []}'
said 'kubeadm join failed' 'ERROR SystemVerification'
same "muster's tokens" '' "$(on cp1 kubeadm token list | grep muster || true)"

log "A new node joins at the cluster's version, not the inventory's, and the others run on"
leaves_alone 'cp1 w1' play 0 install.yml
said 'version-differs.* v1.33.4'
check_version 1.33.4
same "nodes" 'cp1 w1 w2' "$(kc get nodes -o 'jsonpath={.items[*].metadata.name}')"
check_pods_and_dns

log "A node that loses power comes back with its routes"
power_off w2
up w2
retry 120 on w2 'ip route | grep -q cni0'
kc delete pods -l app=web --field-selector spec.nodeName=w2
check_pods_and_dns
