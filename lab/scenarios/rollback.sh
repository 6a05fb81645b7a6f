# shellcheck shell=bash
# A failed upgrade is rolled back with the API server down; a finished one too, and then etcd's data.

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1
kc apply -f - <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger}
spec:
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: data, hostPath: {path: /srv/ledger, type: DirectoryOrCreate}}]
      containers:
      - {name: ledger, image: "$LAB_REGISTRY/toolbox:1", args: [-c, sleep 9999], volumeMounts: [{name: data, mountPath: /data}]}
END
retry 120 kc exec deployment/ledger -- sh -c 'echo 42 >/data/balance'
kc create secret generic before --from-literal a=b

etcd_tag() { on cp1 'grep -oP "image: .*etcd:\K3\.\d+" /etc/kubernetes/manifests/etcd.yaml'; }
secrets() { kc get secrets -o 'jsonpath={.items[*].metadata.name}'; }
certificate() { on cp1 sha256sum /etc/kubernetes/pki/apiserver.{crt,key} /etc/kubernetes/admin.conf; }
is_back() {
    check_version 1.33.4
    same "the programs" v1.33.4 "$(for node in cp1 w1; do
        on "$node" 'kubeadm version -o short; kubelet --version; kubectl version --client' | grep -o 'v1\.3.*'
    done | sort -u)"
    holds "kubeadm's configuration is back" grep -q 'kubernetesVersion: v1.33.4' <(kc -n kube-system get configmap kubeadm-config -o yaml)
    holds "the certificates are the old ones" test "$old_certificate" = "$(certificate)"
    same "cordoned nodes" '' "$(cordoned_nodes)"
    retry 120 kc exec deployment/ledger -- cat /data/balance
    same "the workload's data" 42 "$(kc exec deployment/ledger -- cat /data/balance)"
}
old_certificate=$(certificate)

play 2 rollback.yml
said 'no control plane has a backup'

log "The new API server cannot start, and kubeadm dies before it can undo that"
edit_kubeadm_config 's/^apiServer: {}/apiServer: {extraArgs: [{name: no-such-flag, value: x}]}/'
play_behind run upgrade.yml -i inventory -e '{"kube_waive": ["flag-removed"]}'
await 600 on cp1 pgrep -f "'^/usr/bin/kubeadm upgrade apply'"
kc create secret generic during --from-literal a=b
await 600 on cp1 'grep -q no-such-flag /var/log/pods/*apiserver*/*/*.log && ! pgrep -x kube-apiserver'
# shellcheck disable=SC2016
on cp1 'kill -KILL $(pgrep -x kubeadm)'
ends_with 2
said 'manifests here are now mixed' 'Next: Remove that flag' 'run rollback.yml'
same "mentions of the cause" 1 "$(grep -o 'unknown flag: --no-such-flag' "$LAB_OUTPUT" | wc -l)"
finds 2 'BLOCKER \[api-down\]' -- -e kube_settle_seconds=0

copies=$LAB_STATE/home/.local/state/muster/backups
first=$(ls "$copies")
holds "the controller has the snapshot" cmp "$copies/$first/cp1/etcd.db" <(on cp1 cat "/var/lib/muster/backups/$first/etcd.db")
same "what others can read" '' "$(find "$copies/$first" -perm /77 && on cp1 find /var/lib/muster/backups -perm /77)"

log "It goes back with the API server down, and keeps the newer etcd"
before=$(stored_state)
play 0 rollback.yml --check
said 'This would be lost' 'WARNING \[etcd-kept\]'
holds "a check changes nothing" test "$before" = "$(stored_state)"
play 0 rollback.yml
is_back
same "etcd's minor version" 3.6 "$(etcd_tag)"
same "secrets" 'before during' "$(secrets)"

log "Mended, the upgrade ends; and it can be undone again"
edit_kubeadm_config 's/^apiServer: .*/apiServer: {}/'
play 0 upgrade.yml
check_version 1.34.3
kc create namespace after
play 0 rollback.yml
is_back
holds "what was written since is still there" kc get namespace after
leaves_alone 'cp1 w1' play 0 rollback.yml
changed_nothing

log "On request, etcd goes back to the first snapshot, from the controller's copy"
on cp1 truncate -s 4096 "/var/lib/muster/backups/$first/etcd.db"
play 0 rollback.yml -e "kube_rollback_to=$first" -e kube_rollback_etcd=true
said 'EVERYTHING written to the cluster since' 'among it: namespace after'
is_back
same "etcd's minor version" 3.5 "$(etcd_tag)"
same "secrets" before "$(secrets)"
check_pods_and_dns
