# shellcheck shell=bash
# The parts of clusters that other installers make: a load balancer on each worker, a pod network of
# their own, and etcd as a host service.

# serve_balancer nginx|haproxy: Debian's, as the image NAME:lab.
serve_balancer() {
    local root source
    if [ "$1" = nginx ]; then root=$(root_with nginx libnginx-mod-stream busybox-static); else root=$(tools_root); fi
    source=$(cached "image-$1" "$(declare -f add_debian add_busybox store_image)" build_balancer "$1" "$root")
    cp -alf "$source/." "$LAB_STATE/registry"
}

# Each reads its configuration where the official image does. The variables are those of build_images.
build_balancer() {
    # shellcheck disable=SC2034
    local store=$1/docker/registry/v2 tree=$1/tree tools=$3 stream=/usr/lib/nginx/modules/ngx_stream_module.so start
    add_busybox
    add_debian "/usr/sbin/$2"
    start='haproxy -db -f /usr/local/etc/haproxy/haproxy.cfg'
    if [ "$2" = nginx ]; then
        install -D "$tools$stream" "$tree$stream"
        install -D -t "$tree/etc" "$tools"/etc/{passwd,group}
        mkdir -p "$tree"/{run,var/lib/nginx,var/log/nginx}
        start="nginx -g 'load_module $stream; daemon off;'"
    fi
    printf '#!/bin/sh\nexec /usr/sbin/%s\n' "$start" | install -D /dev/stdin "$tree/usr/local/bin/$2"
    store_image "$2" lab
    rm -rf "$tree"
}

# retag IMAGE TAG NEW_TAG
retag() {
    local tags=$LAB_STATE/registry/docker/registry/v2/repositories/$1/_manifests/tags
    cp -r "$tags/$2" "$tags/$3"
}

pod_subnet() { echo "10.244.$(node_address "$1" | cut -d. -f4).0/24"; }

# network_by_hand NODE: a bridge for its pods, and routes to those of every node that there may be.
network_by_hand() {
    local peer
    for peer in cp{1..3} w{1..3}; do
        [ "$peer" = "$1" ] || echo "route replace $(pod_subnet "$peer") via $(node_address "$peer")"
    done | on "$1" ip -batch -
    on "$1" install -D -m 644 /dev/stdin /etc/cni/net.d/10-lab.conflist <<END
{"cniVersion": "1.0.0", "name": "lab", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": "$(pod_subnet "$1")"}]]}}]}
END
}

# etcdctl_on NODE ARGUMENT...: at that node's own member, with the settings in /etc/etcd.env.
etcdctl_on() { on "$1" "set -a && . /etc/etcd.env && etcdctl $(printf '%q ' "${@:2}")"; }

proxy_server() {
    kc -n kube-system get configmap kube-proxy -o 'jsonpath={.data.kubeconfig\.conf}' | sed -n 's/ *server: //p'
}

# calls_own_balancer NODE: its running kubelet and kube-proxy reach the API through the node itself.
calls_own_balancer() {
    local program
    for program in kubelet kube-proxy; do
        retry 90 calls_only "$1" "$program" 127.0.0.1:6443
        log "ok: $program on $1 calls 127.0.0.1:6443"
    done
}

# calls_only NODE PROGRAM ADDRESS
calls_only() {
    local connections
    connections=$(on "$1" "ss -Htnp state established '( dport = :6443 )'")
    [ "$(grep -F "\"$2\"" <<<"$connections" | awk '{ print $4 }' | sort -u)" = "$3" ]
}

node_names() { kc get nodes -o 'jsonpath={.items[*].metadata.name}'; }
