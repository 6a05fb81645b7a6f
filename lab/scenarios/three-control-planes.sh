# shellcheck shell=bash
# Three control planes behind haproxy go from 1.32.3 to 1.34.3 in one run, and back to 1.33.4.

install_three() {
    up cp1 cp2
    up --no-runtime cp3 w1
    balance cp1 cp2 cp3
    play 0 install.yml -vvv -e kube_version=1.32.3 -e "kube_control_plane_endpoint=balancer.$LAB_DOMAIN:6443"
    never_said '\b[a-z0-9]{6}\.[a-z0-9]{16}\b|certificate_key|certificateKey'
    same "the uploaded keys" '' "$(kc -n kube-system get secret kubeadm-certs --ignore-not-found -o name)"
}

serve 1.32.3 1.33.4 1.34.3
more_hosts kube_control_plane cp2 cp3
saved_cluster '' install_three
check_version 1.32.3
route=(-e '{"kube_upgrade_path": ["1.33.4"]}')

log "A skipped minor, a control plane left out and an etcd member down are refused"
finds 2 'BLOCKER \[minor-skipped\]' '3 of 3 members healthy'
finds 2 'BLOCKER \[control-plane-left-out\].*cp2, cp3' -- "${route[@]}" --limit cp1,w1
# shellcheck disable=SC2016
on cp3 'kill -STOP $(pgrep -x etcd)'
finds 2 'BLOCKER \[etcd-member-down\].* cp3 ' -- "${route[@]}" -e kube_settle_seconds=0
# shellcheck disable=SC2016
on cp3 'kill -CONT $(pgrep -x etcd)'

kc -n kube-system delete service kube-dns
dns_service coredns 10.96.0.3
on cp1 tar -C /etc/kubernetes -c admin.conf pki/etcd | tar -C "$LAB_STATE" -x

# One line a look: the newest kubelet, then each API server's version, then the etcd members that run.
# Versions only rise, so reading the kubelets first can hide nothing.
look_from_the_hub() {
    local kubectl etcd=$LAB_STATE/pki/etcd
    kubectl=$(kubernetes_programs 1.33.4)/kubectl
    # shellcheck disable=SC2016
    hub sh -c 'while sleep 2; do
        echo "$("$0" --kubeconfig "$1/admin.conf" get nodes --request-timeout=5s 2>&1 | grep -o "v1\.[0-9]*" | sort | tail -1)" \
            "|" $(curl -sk -m 5 "https://10.77.0.1[1-3]:6443/version" | grep -o "v1\.[0-9]*") \
            "|" "$(curl -sk -m 5 --cert "$2/peer.crt" --key "$2/peer.key" "https://10.77.0.1[1-3]:2379/version" | grep -o etcdserver | wc -l)"
    done' "$kubectl" "$LAB_STATE" "$etcd"
}
looks=$LAB_STATE/logs/looks
look_from_the_hub >"$looks" &

play 0 upgrade.yml "${route[@]}"
cp "$looks" "$looks.upgrade"
holds "it was watched: $(wc -l <"$looks.upgrade") looks" grep -q '^v1.33 | v1.34 v1.33 v1.33 | 3' "$looks.upgrade"
same "looks with a kubelet ahead of an API server" '' "$(awk '/^v/ { for (i = 3; $i != "|"; i++) if ($i < $1) print }' "$looks.upgrade")"
same "looks with fewer than two etcd members" '' "$(awk '$NF < 2' "$looks.upgrade")"
check_version 1.34.3
same "cordoned nodes" '' "$(cordoned_nodes)"
same "the address of kube-dns" 10.96.0.10 "$(service_address kube-dns)"
check_pods_and_dns
holds "the other DNS address still answers" retry 30 pod_resolves_through 10.96.0.3

log "Every member goes back to the snapshot from before the second step"
play 0 rollback.yml -e kube_rollback_etcd=true
said 'Back to v1.33.4'
same "the DaemonSet that was made since" '' "$(kc get daemonset web --ignore-not-found -o name)"
check_version 1.33.4
finds 0 '3 of 3 members healthy' '3 of 3 control planes healthy'
check_pods_and_dns
