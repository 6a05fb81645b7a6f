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
are_cordoned() { [ "$(cordoned_nodes)" = "$*" ]; }

log "The node that did drain is finished and uncordoned, and the next batch does not start"
play 2 upgrade.yml -e '{"kube_upgrade_batch": 2, "kube_waive": ["disruption-budget"], "kube_drain_seconds": 90}'
said 'cannot drain site-w2' 'It is schedulable again'
same "the workers' kubelets" 'v1.34.3 v1.33.4 v1.33.4' "$(kubelets)"
same "cordoned nodes" '' "$(cordoned_nodes)"

log "The next run takes the other two together"
kc delete poddisruptionbudget ledger
play_behind run upgrade.yml -i inventory -i "$LAB_STATE/more-hosts.ini" -e kube_upgrade_batch=2
await 300 are_cordoned site-w2 site-w3
ends_with 0
check_version 1.34.3
same "cordoned nodes" '' "$(cordoned_nodes)"
check_pods_and_dns
