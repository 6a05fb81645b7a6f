# shellcheck shell=bash
# Three workers, two at a time; one drain of the first batch is blocked.

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1 w2 w3
more_hosts kube_node w2 w3
kc create deployment ledger --image "$LAB_REGISTRY/toolbox:1" -- sh -c 'trap exit TERM; sleep 3600 & wait'
kc patch deployment ledger -p '{"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "site-w2"}}}}}'
kc create poddisruptionbudget ledger --selector app=ledger --min-available 1
retry 120 kc rollout status deployment/ledger --timeout=10s

kubelets() { kc get nodes -l '!node-role.kubernetes.io/control-plane' -o 'jsonpath={.items[*].status.nodeInfo.kubeletVersion}'; }
has_dns_pod() {
    kc -n kube-system get pods -l k8s-app=kube-dns -o json |
        jq -e 'any(.items[]; .metadata.deletionTimestamp == null and .status.containerStatuses[0].ready)' >/dev/null
}
are_cordoned() { [ "$(cordoned_nodes)" = "$*" ]; }

log "The node that did drain is finished and uncordoned, and the next batch does not start"
play 2 upgrade.yml -e '{"kube_upgrade_batch": 2, "kube_waive": ["disruption-budget:default/ledger"],
    "kube_drain_seconds": 60, "kube_drain_grace_seconds": 5}'
said 'cannot drain site-w2' 'It is schedulable again' 'Upgraded in this batch: w1\. Not begun: w3\.'
same "the workers' kubelets" 'v1.34.3 v1.33.4 v1.33.4' "$(kubelets)"
same "cordoned nodes" '' "$(cordoned_nodes)"

log "The next run takes the other two together, with a selector that spares that pod, and DNS on one of them"
kc -n kube-system patch deployment coredns -p '{"spec": {"replicas": 1, "template": {"spec": {"affinity": {"nodeAffinity":
    {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": {"matchExpressions":
    [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["site-w3"]}]}}]}}}}}}'
retry 120 kc -n kube-system rollout status deployment/coredns --timeout=10s
ledger=$(kc get pods -l app=ledger -o name)
play_behind run upgrade.yml -i inventory -i "$LAB_STATE/more-hosts.ini" \
    -e '{"kube_upgrade_batch": 2, "kube_drain_pod_selector": "app!=ledger", "kube_drain_grace_seconds": 5}'
await 300 are_cordoned site-w2 site-w3
while kill -0 "$CONTROLLER" 2>/dev/null && [ -n "$(cordoned_nodes)" ]; do
    has_dns_pod || die "no DNS pod was ready during the drains"
done
ends_with 0
check_version 1.34.3
same "the spared pod" "$ledger" "$(kc get pods -l app=ledger -o name)"
same "CoreDNS's replicas" 1 "$(kc -n kube-system get deployment coredns -o 'jsonpath={.spec.replicas}')"
same "cordoned nodes" '' "$(cordoned_nodes)"
check_pods_and_dns
