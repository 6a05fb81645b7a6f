# shellcheck shell=bash
# Three etcd services go from 3.4 to 3.5, a member at a time; a full etcd is defragmented.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

old=3.4.16
members=(cp1 n1 n2)
endpoints=$(for node in "${members[@]}"; do printf 'http://%s:2379,' "$(node_address "$node")"; done)
etcdctl() { on n1 etcdctl --endpoints "${endpoints%,}" "$@"; }
versions() { etcdctl endpoint status -w json | jq -r '[.[].Status.version] | join(" ")'; }
megabytes() { etcdctl endpoint status -w json | jq '[.[].Status.dbSize] | max / 1048576 | floor'; }

fetch_old_etcd() {
    local archive
    archive=etcd-v$2-linux-$(lab_architecture)
    if command -v micromamba >/dev/null; then
        conda_programs "$1" "etcd=$2" etcd etcdctl
    else
        curl -fsSL --retry 3 "${LAB_ETCD_URL:-https://github.com/etcd-io/etcd/releases/download}/v$2/$archive.tar.gz" |
            tar -C "$1" --strip-components=1 -xz "$archive"/etcd{,ctl}
    fi
}

# serve_etcd VERSION FOLDER PROGRAM...: as etcd's release site has it.
serve_etcd() {
    local archive www=$LAB_STATE/www/etcd/v$1
    archive=etcd-v$1-linux-$(lab_architecture)
    mkdir -p "$www"
    tar -C "$2" -I 'gzip -1' --transform "s,^,$archive/," -cf "$www/$archive.tar.gz" "${@:3}"
    (cd "$www" && sha256sum "$archive.tar.gz" >SHA256SUMS)
}

start_member() {
    local node=$1 peer peers='' address
    address=$(node_address "$node")
    for peer in "${members[@]}"; do peers+=,etcd-$peer=http://$(node_address "$peer"):2380; done
    tar -C "$(cached old-etcd "$(declare -f conda_programs)" fetch_old_etcd "$old")" -c etcd etcdctl | on "$node" tar -C /usr/local/bin -x
    on "$node" 'cat >/etc/etcd.env' <<END
ETCD_NAME=etcd-$node
ETCD_DATA_DIR=/var/lib/etcd
ETCD_QUOTA_BACKEND_BYTES=$((24 << 20))
ETCD_LISTEN_CLIENT_URLS=http://$address:2379
ETCD_ADVERTISE_CLIENT_URLS=http://$address:2379
ETCD_LISTEN_PEER_URLS=http://$address:2380
ETCD_INITIAL_ADVERTISE_PEER_URLS=http://$address:2380
ETCD_INITIAL_CLUSTER=${peers#,}
END
    on "$node" "printf '[Service]\nType=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\n' >/etc/systemd/system/etcd.service && systemctl start etcd"
}

new=$(upstream_version "$(tools_root)" etcd-server)

serve 1.33.4
serve_etcd "$new" "$(tools_root)/usr/bin" etcd etcdctl etcdutl
up cp1
up --no-runtime n1 n2
each start_member "${members[@]}"
enter_site
machines cp1 cp1
settings <<END
kubeadm_ignore_preflight_errors: [SystemVerification, ExternalEtcdVersion]
kube_etcd_download_url: $LAB_FILES/etcd
kube_cluster_config: {etcd: {external: {endpoints: [${endpoints%,}]}}}
END
play 0 install.yml
open_ledger 4711

log "It refuses a member that is not in the inventory, and a skipped version"
play 2 upgrade-etcd.yml -e "kube_etcd_version=$new"
said 'No host of this run has etcd-n., etcd-n.'
more_hosts etcd "${members[@]}"
play 2 upgrade-etcd.yml -e kube_etcd_version=3.6.14
said 'etcd-step-refused'
play 0 status.yml -e "kube_etcd_version=$new"
said 'upgrade-etcd.yml applies it' "etcd: $old -> $new"
leaves_alone 'cp1 n1 n2' play 0 upgrade-etcd.yml -e "kube_etcd_version=$new" --check

log "A program that does not stay up is put back"
mkdir "$LAB_STATE/broken"
# shellcheck disable=SC2016
printf '#!/bin/sh\necho etcd Version: 3.5.99\n[ "$1" = --version ]\n' | install /dev/stdin "$LAB_STATE/broken/etcd"
serve_etcd 3.5.99 "$LAB_STATE/broken" etcd
play 2 upgrade-etcd.yml -e kube_etcd_version=3.5.99
said 'put the node back as it was, and it works again'
same "etcd's versions" "$old $old $old" "$(versions)"

log "The upgrade, while the API is asked throughout"
on cp1 systemd-run --quiet sh -c "'while sleep 1; do kubectl --kubeconfig /etc/kubernetes/admin.conf get secret ledger >/dev/null && echo yes || echo no; done >/run/answers'"
play 0 upgrade-etcd.yml -e "kube_etcd_version=$new"
said 'The backup is in'
same "etcd's versions" "$new $new $new" "$(versions)"
same "requests that failed" 0 "$(on cp1 'grep -c yes /run/answers >&2 && grep -c no /run/answers' || true)"
leaves_alone 'cp1 n1 n2' play 0 upgrade-etcd.yml -e "kube_etcd_version=$new"
changed_nothing
play 2 upgrade-etcd.yml -e kube_etcd_version=3.6.14
said 'etcd-patch-needed'

log "An etcd that has run out of space gets it back"
on n1 "while head -c 1000000 /dev/zero | tr '\0' x | etcdctl --endpoints ${endpoints%%,*} put filler >/dev/null; do :; done"
holds "it has raised its alarm" grep -q NOSPACE <<<"$(etcdctl alarm list)"
play 0 upgrade-etcd.yml
same "alarms" '' "$(etcdctl alarm list)"
holds "the files have shrunk to $(megabytes) MiB" test "$(megabytes)" -lt 10
holds "the cluster takes writes" retry 60 kc create configmap afterwards
ledger_says 4711
