# shellcheck shell=bash
# Status, a kubeconfig and backups; then the control plane is lost, and then every machine.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

copies() { find "$LAB_STATE/home/.local/state/muster/backups" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort; }
on_node() { on cp1 'ls /var/lib/muster/backups/routine/*/record.json' | wc -l; }
has_backups_on_node() { [ "$(on_node)" = "$1" ] && on cp1 '! systemctl is-active muster-backup.service'; }
nodes() { kc get nodes -o 'jsonpath={.items[*].metadata.name}'; }

serve 1.33.4
up cp1 w1
enter_site
settings <<'END'
kube_encrypt_secrets: true
kube_audit_log: true
kube_backup_keep: 2
END

log "install.yml ends with a kubeconfig, and with nothing left for other playbooks"
play 0 install.yml
never_said 'this run does not apply'
same "the kubeconfig's mode" 600 "$(stat -c %a "$LAB_STATE/home/.kube/muster-site.conf")"
holds "it works from the controller" own_kubectl get node w1
open_ledger 4711
holds "etcd has the Secret encrypted" grep -q '^k8s:enc:secretbox' <<<"$(in_etcd /registry/secrets/default/ledger)"
holds "there is an audit log" on cp1 'grep -q secrets /var/log/kubernetes/audit/audit.log'
kc label node w1 rack=a

log "kubeconfig.yml finds another way when the endpoint cannot be reached"
on cp1 'ip address add 10.77.0.98/24 dev eth0'
hub ip route add unreachable 10.77.0.11/32
sed 's/cp1.lab.test/10.77.0.98/' "$LAB_STATE/home/.ssh/known_hosts" | grep -F 10.77.0.98 >"$LAB_STATE/alias"
cat "$LAB_STATE/alias" >>"$LAB_STATE/home/.ssh/known_hosts"
play 0 kubeconfig.yml -e ansible_host=10.77.0.98
said 'https://10.77.0.98:6443'
holds "it works from the controller" own_kubectl get node w1
play 0 kubeconfig.yml -e ansible_host=10.77.0.98
changed_nothing
hub ip route delete unreachable 10.77.0.11/32
on cp1 'ip address delete 10.77.0.98/24 dev eth0'

log "Backups: by hand, by upgrade.yml's tag, and by a timer"
play 0 backup.yml --check
play 0 backup.yml
first=$(copies)
play 0 upgrade.yml --tags backup
play 0 backup.yml -e '{kube_backup_schedule: "*:*:0/20", kube_backup_keep: 2}'
same "copies on the controller" 2 "$(copies | wc -l)"
holds "the oldest is gone" test "$(copies | grep -cxF "$first")" = 0
same "files that others can read" '' "$(find "$LAB_STATE/home/.local/state/muster/backups" -mindepth 1 -perm /077)"
holds "the timer takes one by itself" retry 120 on cp1 "ls /var/lib/muster/backups/routine/*/record.json | tail -1 | grep -vF $(copies | tail -1)"
play 0 backup.yml --tags timer -e kube_backup_schedule=
retry 30 has_backups_on_node 2

log "status.yml"
leaves_alone 'cp1 w1' play 0 status.yml -e kube_status_file=status.json -e containerd_version=1.7.99 -e '{kube_cluster_config: {apiServer: {extraArgs: {v: 3}}}}'
changed_nothing
said 'w1 +worker +Ready +v1.33.4' '1 of 1 members healthy' 'Backup: +20' 'certificates last until' \
    'upgrade-runtime.yml applies it' 'containerd: 1.7.24 -> 1.7.99 \(cp1, w1\)' 'kube-apiserver: --v: \(unset\) -> 3'
same "the JSON" 'true cp1 w1' "$(jq -r '[.healthy, .nodes[].name] | join(" ")' status.json)"
kc create configmap after-the-backup

log "The control plane is lost, and a machine at another address takes its place"
backup=$(copies | tail -1)
destroy cp1
up cp2
machines cp2 w1
LAB_ADMIN=cp2
play 2 recover.yml
said "backup-needed" "The controller has: $backup"
play 2 recover.yml -e "kube_recover_from=$backup" -e kube_version=1.34.3
said 'backup-unusable.* is of v1.33.4'
leaves_alone 'cp2 w1' play 0 recover.yml -e "kube_recover_from=$backup" --check
said 'LOST: all that was written to the cluster since 20'
leaves_alone 'cp2 w1' play 2 recover.yml -e "kube_recover_from=$backup"
said 'no terminal on which to ask'
play 0 recover.yml -e "kube_recover_from=$backup" -e kube_assume_yes=true
same "nodes" 'cp2 w1' "$(nodes)"
ledger_says 4711
same "what was written after the backup" '' "$(kc get configmap after-the-backup --ignore-not-found -o name)"
leaves_alone 'cp2 w1' play 0 recover.yml -e "kube_recover_from=$backup"
said 'backup-not-used'
changed_nothing

log "Every machine is lost"
play 0 backup.yml
destroy cp2 w1
up cp1 w1
machines cp1 w1
export LAB_ADMIN=cp1
play 0 recover.yml -e "kube_recover_from=$(copies | tail -1)" -e kube_assume_yes=true
same "nodes" 'cp1 w1' "$(nodes)"
same "the label of w1" a "$(kc get node w1 -o 'jsonpath={.metadata.labels.rack}')"
ledger_says 4711
holds "the kubeconfig works" own_kubectl get node w1
check_version 1.33.4
check_pods_and_dns
