# shellcheck shell=bash
# With two workers, a replicated Service with a disruption budget answers throughout an upgrade.

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1 w2
more_hosts kube_node w2
kc -n kube-system scale deployment coredns --replicas 1
open_shop

log "The control plane goes first, and the workers follow as a wave of their own"
play 0 upgrade.yml --limit cp1 -e "kube_state_file=$LAB_STATE/state.json"
said 'node-left-out.*site-w1, site-w2' '\(site-w2\) +worker +Ready'
same "the exported state" 'v1.33.4 3' "$(jq -r '"\(.version) \(.hosts | length)"' "$LAB_STATE/state.json")"
leaves_alone cp1 play 0 upgrade.yml --limit kube_node

shop_stayed_open 200
same "replicas of CoreDNS" 1 "$(kc -n kube-system get deployment coredns -o 'jsonpath={.spec.replicas}')"
check_version 1.34.3
same "cordoned nodes" '' "$(cordoned_nodes)"
check_pods_and_dns
