# shellcheck shell=bash
# Upgrade around a CoreDNS that the site manages, and go on after a kubelet that would not start.

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1

kc -n kube-system delete service kube-dns
dns_service site-dns 10.96.0.10
kc -n kube-system label deployment coredns app.kubernetes.io/managed-by=Helm
kc -n kube-system patch deployment coredns -p '{"spec": {"revisionHistoryLimit": 3}}'
# kubeadm cannot migrate this plugin, and refuses to upgrade on its account.
kc -n kube-system get configmap coredns -o json |
    jq '.data.Corefile += "whoami.test:53 {\n    erratic\n}\n"' | kc replace -f -
# A Deployment's generation counts the changes to its spec, which each release prints differently.
dns_state() {
    kc -n kube-system get deployment/coredns configmap/coredns service/site-dns -o json |
        jq -c '.items[] | if .kind == "Deployment" then .metadata.generation else .metadata.resourceVersion end'
}
before=$(dns_state)

log "A kubelet that does not come back leaves its node cordoned, and muster says so"
broken=/etc/systemd/system/kubelet.service.d/broken.conf
on w1 "printf '[Service]\nExecStartPre=/bin/false\nRestartSec=1\n' >$broken"
play 2 upgrade.yml
said 'CoreDNS is left to the site' 'site-w1 is not known to work, so the node stays cordoned'
same "cordoned nodes" site-w1 "$(cordoned_nodes)"

log "Once it is mended, the next run finishes and uncordons"
on w1 rm "$broken"
leaves_alone cp1 play 0 upgrade.yml
check_version 1.34.3
same "cordoned nodes" '' "$(cordoned_nodes)"
holds "the site's CoreDNS is as it was" test "$before" = "$(dns_state)"
same "a Service kube-dns" '' "$(kc -n kube-system get service kube-dns --ignore-not-found -o name)"
check_pods_and_dns
