# shellcheck shell=bash
# A cluster made by hand gets flags, names, hardening and a balancer; bad settings are undone.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

flags_of() { kc -n kube-system get pod "$1-site-cp1" -o 'jsonpath={.spec.containers[0].command}'; }
has_flag() { [[ $(flags_of "$1") == *"\"$2\""* ]]; }
stored() { kc -n kube-system get configmap "$1" -o yaml; }
kubelet_has() { [ "$(kc get --raw "/api/v1/nodes/site-$1/proxy/configz" | jq ".kubeletconfig.$2")" = "$3" ]; }
files() { on "$1" 'cat /etc/kubernetes/manifests/* /var/lib/kubelet/config.yaml 2>/dev/null || true' | sha256sum; }
good_settings() {
    settings <<END
kube_steady_seconds: 5
kube_audit_log: true
kube_encrypt_secrets: true
kube_local_balancer: true
kubeadm_patches: [{target: kube-scheduler, patch: {metadata: {annotations: {site: patched}}}}]
END
    cat >inventory/group_vars/all/z.yml <<END
kube_cluster_config: {apiServer: {certSANs: [api.example], extraArgs: {event-ttl: 2h, ${1:-}}}}
kube_kubelet_config: {maxPods: 77, readOnlyPort: 0, ${2:-}}
kube_proxy_config: {iptables: {syncPeriod: 41s}, ${3:-}}
END
}

serve 1.33.4
cluster_by_hand 1.33.4 w1
enter_site
settings </dev/null
open_ledger 4711
on cp1 "sed -i 's/^    - kube-apiserver$/&\n    - --max-requests-inflight=399/' /etc/kubernetes/manifests/kube-apiserver.yaml"
retry 180 has_flag kube-apiserver --max-requests-inflight=399

log "What the inventory does not mention is left alone"
leaves_alone 'cp1 w1' play 0 reconfigure.yml
said 'Nothing to do'
changed_nothing

log "Other playbooks name reconfigure.yml, and it shows its plan"
good_settings
leaves_alone 'cp1 w1' play 0 preflight.yml
said 'run reconfigure.yml for: .*'
leaves_alone 'cp1 w1' play 0 reconfigure.yml --check
said 'kube-apiserver: --event-ttl: \(unset\) -> 2h' 'kubelet: maxPods: \(unset\) -> 77' 'certificate apiserver: add api.example'

log "It refuses what cannot change, and what kubeadm does not know"
leaves_alone 'cp1 w1' play 2 reconfigure.yml -e kube_service_subnet=10.97.0.0/16
said 'setting-fixed.*serviceSubnet: 10.96.0.0/12 -> 10.97.0.0/16'
good_settings '' 'maxPod: 5'
leaves_alone 'cp1 w1' play 2 reconfigure.yml
said 'settings-refused.*maxPod'

log "It applies the rest"
good_settings
play 0 reconfigure.yml -vvv
never_said "$(on cp1 "sed -n 's/.*secret: //p' /etc/kubernetes/muster/encryption.yaml" | cut -c1-20 | sed 's/[+]/./g')"
holds "the API server has the flag" has_flag kube-apiserver --event-ttl=2h
holds "and the one that was added by hand" has_flag kube-apiserver --max-requests-inflight=399
holds "kubeadm's settings have it" grep -q event-ttl <<<"$(stored kubeadm-config)"
same "the scheduler's patch" patched "$(kc -n kube-system get pod kube-scheduler-site-cp1 -o 'jsonpath={.metadata.annotations.site}')"
holds "the certificate has the new name" kc --tls-server-name api.example get --raw /readyz
for node in cp1 w1; do
    holds "the kubelet of $node runs with the setting" kubelet_has "$node" maxPods 77
    # shellcheck disable=SC2016
    holds "so does its kube-proxy" on "$node" 'grep -q "syncPeriod: 41s" /proc/$(pgrep -x kube-proxy)/root/var/lib/kube-proxy/config.conf'
done
for program in kubelet kube-proxy; do
    holds "$program on w1 calls its own balancer" on w1 "ss -Htnp state established dst 127.0.0.1:16443 | grep -q '\"$program\"'"
done
holds "the audit log has that request" on cp1 'grep -q "nodes/site-w1/proxy/configz" /var/log/kubernetes/audit/audit.log'
holds "etcd has the old Secret encrypted" grep -q '^k8s:enc:secretbox' <<<"$(in_etcd /registry/secrets/default/ledger)"
same "which still opens" 4711 "$(kc get secret ledger -o 'jsonpath={.data.index\.html}' | base64 -d)"
leaves_alone 'cp1 w1' play 0 reconfigure.yml
changed_nothing

log "A bad flag, a bad kubelet setting and a bad kube-proxy setting are each undone"
before=$(files cp1 && files w1)
good_settings 'max-mutating-requests-inflight: many'
play 2 reconfigure.yml
said 'kube-apiserver keeps exiting' 'invalid argument .*many' 'put the node back as it was, and it works again'
same "the API" ok "$(kc get --raw /readyz)"
holds "kubeadm's settings never had it" test "$(stored kubeadm-config | grep -c many)" = 0
good_settings '' 'tlsMinVersion: VersionTLS99'
play 2 reconfigure.yml
said 'kubelet has exited' 'VersionTLS99' 'put the node back'
same "the nodes' files" "$before" "$(files cp1 && files w1)"
good_settings '' '' 'mode: fastest'
play 2 reconfigure.yml
said 'its pod on site-.* keeps exiting' 'old settings back, and it works again'

log "A change that a power failure cut off is undone by the next run"
good_settings 'max-mutating-requests-inflight: many'
muster run reconfigure.yml -i inventory >"$LAB_STATE/logs/cut-off.log" 2>&1 &
retry 120 on cp1 'grep -q many /etc/kubernetes/manifests/kube-apiserver.yaml'
power_off cp1
up cp1
wait $! || true
good_settings
play 0 reconfigure.yml
said 'Nothing to do'
same "the nodes' files" "$before" "$(files cp1 && files w1)"
check_pods_and_dns
