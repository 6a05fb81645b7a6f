# shellcheck shell=bash
# Install 1.33.4 on bare nodes and upgrade to 1.34.3; a second run of either changes nothing.

serve 1.33.4 1.34.3
up cp1
up --no-runtime w1
install=(install.yml -e kube_version=1.33.4)

log "A check of the installation changes nothing"
leaves_alone 'cp1 w1' play 0 "${install[@]}" --check

log "The site's own broken sysctl line, and keys that cannot be set, do not stop the installation"
on w1 'printf "vm.swappiness = 10\nnet.core.somaxconn 4096\n" >/etc/sysctl.conf
    echo "/swap.img none swap sw 0 0" >>/etc/fstab'
play 0 "${install[@]}" -vvv -e '{"kube_sysctl_optional": {"net.ipv4.no_such_key": 1, "vm.max_map_count": 262143}}'
said '/etc/sysctl.conf:2: ' 'no_such_key was not set: this kernel lacks it' 'max_map_count was not set: it is read-only'
never_said '\b[a-z0-9]{6}\.[a-z0-9]{16}\b'
holds "swap is off at boot" on w1 "grep -q '^#.*/swap.img' /etc/fstab"
holds "no node has Python" on w1 '! ls /usr/bin/python* 2>/dev/null'
check_version 1.33.4
check_pods_and_dns

log "A second installation changes nothing"
leaves_alone 'cp1 w1' play 0 "${install[@]}"
changed_nothing

log "A wrong checksum stops the upgrade before any node is touched"
checksum=$LAB_STATE/www/release/v1.34.3/bin/linux/$(lab_architecture)/kubelet.sha256
mv "$checksum" "$checksum.good"
printf '%064d' 0 >"$checksum"
leaves_alone 'cp1 w1' play 2 upgrade.yml
same "messages about the checksum" 1 "$(grep -c 'kubelet has the SHA-256 .*, not 0\{64\}' "$LAB_OUTPUT")"
mv "$checksum.good" "$checksum"

log "Preflight finds no blocker, and tells of a host that it cannot reach"
finds 0 '2 of 2 nodes Ready' '1 of 1 members healthy' 'cp1 +control +Ready +v1.33.4'
more_hosts kube_node w9
play 2 preflight.yml
said 'BLOCKER \[host-unreachable\] w9' 'cp1: kubeadm upgrade apply'
rm "$LAB_STATE/more-hosts.ini"

log "A check of the upgrade shows the plan and changes nothing"
leaves_alone 'cp1 w1' play 0 upgrade.yml --check
said 'cp1: kubeadm upgrade apply, kubelet from v1.33.4 to v1.34.3' 'w1: kubeadm upgrade node'
holds "nothing is staged" on cp1 test ! -e /opt/muster/kubernetes/v1.34.3

log "The upgrade"
play 0 upgrade.yml
check_version 1.34.3
same "cordoned nodes" '' "$(cordoned_nodes)"
same "control plane images on the worker" '' "$(on w1 ctr -n k8s.io images ls -q | grep -E 'apiserver|etcd' || true)"
same "downloads of the new kubeadm" 1 "$(grep -c 'url:/release/v1.34.3/.*/kubeadm$' "$LAB_STATE/logs/files.log")"
holds "the controller has a snapshot" test -s "$LAB_STATE"/home/.local/state/muster/backups/*-v1.33.4/cp1/etcd.db
check_pods_and_dns

log "A playbook runs in a pod, with a service account's token"
on cp1 cat /etc/kubernetes/admin.conf >"$LAB_STATE/admin.conf"
kc create serviceaccount visitor
kc create rolebinding visitor --clusterrole edit --serviceaccount default:visitor
pod=$(kc get pods -l app=web -o 'jsonpath={.items[0].metadata.name}')
in_pod() { PATH=$(kubernetes_programs 1.34.3):$PATH LAB_INVENTORY=$1, play "$2" "$LAB_SOURCE/files/in-pod.yml"; }
export K8S_AUTH_KUBECONFIG=$LAB_STATE/admin.conf
K8S_AUTH_TOKEN=$(kc create token visitor) in_pod "$pod" 0
same "what the playbook left in the pod" "hello from $pod" "$(kc exec "$pod" -- cat /tmp/greeting </dev/null)"
K8S_AUTH_TOKEN=wrong in_pod "$pod" 4
said 'UNREACHABLE.*(Unauthorized|must be logged in|provide credentials)'
in_pod no-such-pod 4
said 'UNREACHABLE.*not found'
unset K8S_AUTH_KUBECONFIG

log "A second upgrade changes nothing"
leaves_alone 'cp1 w1' play 0 upgrade.yml
changed_nothing
