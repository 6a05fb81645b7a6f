# shellcheck shell=bash
# Two dual-stack nodes, IPv6 first, with a pod network of the site's: installed, verified and upgraded.

serve 1.33.4 1.34.3
up cp1 w1
address6() { echo "fd77::$(node_address "$1" | cut -d. -f4)"; }
for node in cp1 w1; do
    on "$node" "ip address add $(address6 "$node")/64 dev eth0 nodad && ip -6 route add default via fd77::1"
done

play 0 install.yml -e kube_version=1.33.4 -e kube_network_plugin=none \
    -e kube_pod_subnet=fd44::/56,10.244.0.0/16 -e kube_service_subnet=fd96::/112,10.96.0.0/12
same "the endpoint" 'https://[fd77::11]:6443' "$(kc config view -o 'jsonpath={.clusters[0].cluster.server}')"
for node in cp1 w1; do
    same "the addresses of $node" "$(address6 "$node") $(node_address "$node")" \
        "$(kc get node "$node" -o 'jsonpath={.status.addresses[?(@.type == "InternalIP")].address}')"
    same "IPv6 forwarding on $node" 1 "$(on "$node" sysctl -n net.ipv6.conf.all.forwarding)"
done

# route_to_pods FROM TO FAMILY
route_to_pods() {
    local place=1 address
    address=$(node_address "$2")
    [ "$3" = 4 ] || { place=0 && address=$(address6 "$2"); }
    on "$1" ip route add "$(kc get node "$2" -o "jsonpath={.spec.podCIDRs[$place]}")" via "$address"
}

log "The site's pod network has no IPv6 routes yet, and verification says so"
for node in cp1 w1; do
    kc wait "node/$node" '--for=jsonpath={.spec.podCIDR}' --timeout=120s
    kc get node "$node" -o json | jq '{cniVersion: "1.0.0", name: "site", plugins: [{
        type: "bridge", isDefaultGateway: true,
        ipam: {type: "host-local", ranges: [.spec.podCIDRs[] | [{subnet: .}]]}}]}' |
        on "$node" install -D -m 644 /dev/stdin /etc/cni/net.d/10-site.conflist
done
route_to_pods cp1 w1 4
route_to_pods w1 cp1 4
retry 180 kc -n kube-system rollout status deployment/coredns --timeout=10s
retry 60 kc wait nodes --all --for=condition=Ready --timeout=10s
play 2 install.yml --tags verify -e kube_wait_seconds=20
said 'cannot reach the pod on w1 at fd44:'
route_to_pods cp1 w1 6
route_to_pods w1 cp1 6

play 0 upgrade.yml -v
said '"reached": \["cp1"\], "resolved": true' '"reached": \["w1"\], "resolved": true'
check_version 1.34.3
