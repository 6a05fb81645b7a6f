# shellcheck shell=bash
# A cluster in KubeKey's layout is upgraded and takes a worker; a reset leaves its etcd alone.

# shellcheck source=lab/lib/foreign.sh
. "$LAB_SOURCE/lib/foreign.sh"
# shellcheck source=lab/lib/kubekey.sh
. "$LAB_SOURCE/lib/kubekey.sh"

serve 1.33.4 1.34.3
serve_balancer haproxy
retag coredns v1.12.0 1.9.3
up cp1 w1
stage_kubekey 1.33.4
etcd_process=$(on cp1 pgrep -x etcd)

log "The upgrade keeps its DNS and its local load balancer, and says what stays behind"
play 0 upgrade.yml
said 'WARNING \[etcd-outdated\]' 'WARNING \[coredns-outdated\] CoreDNS stays at 1.9.3' 'WARNING \[installer-files-stale\]'
check_version 1.34.3
same "the Service coredns" 10.96.0.3 "$(service_address coredns)"
same "CoreDNS's limit" 300Mi "$(kc -n kube-system get deployment coredns -o 'jsonpath={..limits.memory}')"
same "kube-proxy's server" https://127.0.0.1:6443 "$(proxy_server)"
calls_own_balancer w1

log "A worker joins, although only the nodes' own files know the endpoint's name"
up --no-runtime w2
network_by_hand w2
more_hosts kube_node w2
leaves_alone cp1 play 0 install.yml --limit w2
same "nodes" 'cp1 w1 w2' "$(node_names)"
calls_own_balancer w2
same "the endpoint on w2" 127.0.0.1 "$(on w2 getent hosts "$KUBEKEY_ENDPOINT" | cut -d' ' -f1)"
check_pods_and_dns

log "A reset is refused while etcd's own key is among kubeadm's"
on cp1 'cp /etc/etcd.env . && cp /etc/ssl/etcd/ssl/member-key.pem /etc/kubernetes/pki &&
    sed -i "s#^ETCD_KEY_FILE=.*#ETCD_KEY_FILE=/etc/kubernetes/pki/member-key.pem#" /etc/etcd.env'
leaves_alone 'cp1 w1' play 2 reset.yml -e kube_reset=yes
said 'the etcd service on this machine uses /etc/kubernetes/pki/member-key.pem'
on cp1 cp etcd.env /etc

log "Otherwise it leaves etcd, the site's files and the data of a mounted volume"
on w1 'mkdir -p /srv/volume /var/lib/kubelet/plugins/volume && echo 42 >/srv/volume/data && mount --bind /srv/volume /var/lib/kubelet/plugins/volume'
play 0 reset.yml -e kube_reset=yes
said 'kubeadm did not make /etc/kubernetes/manifests/haproxy.yaml'
same "the volume's data" 42 "$(on w1 cat /srv/volume/data)"
holds "the site's file is kept" on cp1 'test -s /etc/kubernetes/kept-by-reset/*/pki/member-key.pem'
same "etcd's process" "$etcd_process" "$(on cp1 pgrep -x etcd)"
on cp1 systemctl restart etcd
same "a key of the old cluster" /registry/namespaces/default "$(etcdctl_on cp1 get /registry/namespaces/default --keys-only)"

log "No new cluster is founded on that data, and nothing advises to wipe it"
leaves_alone cp1 play 2 install.yml
said 'etcd-data-present.* cp1 holds'
never_said 'kubeadm reset'
