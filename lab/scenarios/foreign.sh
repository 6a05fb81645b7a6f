# shellcheck shell=bash
# Upgrade a cluster installed by hand, whose DNS Service has another name, past a blocked drain.

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1
check_pods_and_dns

log "install.yml leaves it and its pod network alone"
leaves_alone 'cp1 w1' play 0 install.yml
same "what changed" "muster_kubeconfig : Write the administrator's kubeconfig on the controller" "$(changed_tasks)"
said 'foreign-network.*10-site.conflist'

log "All that stands in the way is told at once, before any change"
kc -n kube-system delete service kube-dns
kc create service clusterip shop --clusterip=10.96.0.10 --tcp=80
kc run bare --image "$LAB_REGISTRY/toolbox:1" --overrides '{"spec": {"nodeName": "site-w1"}}' -- -c 'sleep 3600'
leaves_alone 'cp1 w1' play 2 upgrade.yml
said 'dns-address-taken.*default/shop' 'bare-pods.*default/bare'
kc delete service shop
kc delete pod bare --now

dns_service coredns 10.96.0.10
kc create deployment ledger --image "$LAB_REGISTRY/toolbox:1" -- sh -c 'trap exit TERM; sleep 3600 & wait'
kc create poddisruptionbudget ledger --selector app=ledger --min-available 1
retry 120 kc rollout status deployment/ledger --timeout=10s
kc cordon site-cp1
leaves_alone 'cp1 w1' play 2 upgrade.yml
said 'disruption-budget.*default/ledger' 'nowhere-to-go.*Only site-w1' 'REPAIR .dns-service-missing'
kc uncordon site-cp1

log "A drain that a disruption budget blocks stops the run, and its cordon is undone"
settings=$(site_settings cp1 w1)
play 2 upgrade.yml --skip-tags images -e '{"kube_waive": ["disruption-budget"], "kube_drain_seconds": 45}'
said 'cannot drain site-w1' 'disruption budget' 'It is schedulable again'
never_said 'Pull the images'
same "cordoned nodes" '' "$(cordoned_nodes)"
same "the worker's kubelet, before its drain" 'Kubernetes v1.33.4' "$(on w1 /usr/bin/kubelet --version)"

log "The next run goes on from there"
kc delete poddisruptionbudget ledger
kc cordon site-w1
leaves_alone cp1 play 0 upgrade.yml
said 'site-w1 stays cordoned'
same "cordoned nodes" site-w1 "$(cordoned_nodes)"
check_version 1.34.3
same "kubeadm in its old place" v1.34.3 "$(on w1 /usr/bin/kubeadm version -o short)"
same "programs in muster's own place" '' "$(on w1 ls /usr/local/bin)"
holds "the site's settings are as they were" test "$settings" = "$(site_settings cp1 w1)"
same "the address of kube-dns" 10.96.0.10 "$(service_address kube-dns)"
check_pods_and_dns
holds "the old name still serves DNS" pod_resolves_through "$(service_address coredns)"
