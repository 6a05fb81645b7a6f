# shellcheck shell=bash
# One node with an external etcd, which is checked and saved, and a CoreDNS of the site's own build.

serve 1.33.4 1.34.3
up cp1
up --no-runtime n1
etcd=https://$(node_address n1):2379

on n1 bash -e >"$LAB_STATE/logs/etcd.log" 2>&1 <<END
apt-get -qq update </dev/null
apt-get -qq install -y --no-install-recommends etcd-server etcd-client </dev/null
mkdir /etc/etcd-pki && cd /etc/etcd-pki
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 300'
signed='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
\$new -subj /CN=etcd-ca -keyout ca.key -out ca.crt
\$new \$signed -subj /CN=n1 -keyout server.key -out server.crt -addext subjectAltName=IP:$(node_address n1)
\$new \$signed -subj /CN=client -keyout client.key -out client.crt
chown etcd server.key
cat >/etc/default/etcd <<SETTINGS
ETCD_LISTEN_CLIENT_URLS=$etcd
ETCD_ADVERTISE_CLIENT_URLS=$etcd
ETCD_CERT_FILE=\$PWD/server.crt
ETCD_KEY_FILE=\$PWD/server.key
ETCD_TRUSTED_CA_FILE=\$PWD/ca.crt
ETCD_CLIENT_CERT_AUTH=true
SETTINGS
systemctl restart etcd
END
pki=/etc/kubernetes/pki/external
on n1 tar -C /etc/etcd-pki -c ca.crt client.crt client.key | on cp1 "mkdir -p $pki && tar -C $pki -x"
BY_HAND_SETTINGS="etcd: {external: {endpoints: [$etcd], caFile: $pki/ca.crt, certFile: $pki/client.crt, keyFile: $pki/client.key}}" \
    install_by_hand 1.33.4

log "A database larger than one window of HTTP/2"
on cp1 'head -c 700000 /dev/urandom >/root/filler'
for number in {1..30}; do echo "$number"; done |
    on cp1 xargs -I{} kubectl --kubeconfig /etc/kubernetes/admin.conf create secret generic filler-{} --from-file /root/filler >/dev/null

RUN_ARGUMENTS+=(--limit cp1)
finds 0 'external, saved but not upgraded; 1 of 1 members healthy' 'WARNING \[single-node\]'

log "A member that is down blocks the upgrade"
on n1 systemctl stop etcd
play 2 preflight.yml --limit cp1 -e kube_settle_seconds=0
said 'BLOCKER \[etcd-member-down\]'
on n1 systemctl start etcd
retry 300 kc get --raw /readyz
all_pods_ready

process=$(on n1 pgrep -x etcd)
with_faults coredns-version
same "etcd's process" "$process" "$(on n1 pgrep -x etcd)"
snapshot=$(echo "$LAB_STATE"/home/.local/state/muster/backups/*/cp1/etcd.db)
log "The snapshot has $(stat -c %s "$snapshot") bytes"
holds "etcd's own tool reads it" \
    on n1 'cat >/root/etcd.db && etcdutl snapshot status /root/etcd.db' <"$snapshot"
play 2 rollback.yml --limit cp1 -e kube_rollback_etcd=true
said 'BLOCKER \[snapshot-unusable\] etcd is external'
