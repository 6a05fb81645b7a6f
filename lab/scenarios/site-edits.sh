# shellcheck shell=bash
# An upgrade and a renewal keep the site's edits to static pods, add-ons and certificates.

# shellcheck source=lab/lib/foreign.sh
. "$LAB_SOURCE/lib/foreign.sh"

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1
retag toolbox 1 v1.40.0

# patch_manifest COMPONENT PATCH
patch_manifest() {
    local file=/etc/kubernetes/manifests/$1.yaml
    kc patch --local -f "$file" -p "$2" -o yaml | on cp1 "cat >/root/edited && mv /root/edited $file"
}
# in_manifest COMPONENT JQ_FILTER
in_manifest() { kc patch --local -f "/etc/kubernetes/manifests/$1.yaml" -p '{}' -o json | jq -c "$2"; }
edits() {
    in_manifest kube-apiserver '.spec | [.containers[].name], .containers[0].image, .containers[0].args, .hostAliases,
        (.containers[1] | .env, .resources, .livenessProbe.timeoutSeconds)'
    in_manifest etcd '.spec.containers[0] | .resources, .startupProbe.failureThreshold'
    in_manifest kube-controller-manager '.spec.containers[0].env'
    kc -n kube-system get daemonset/kube-proxy deployment/coredns -o json | jq -c '.items[].spec.template.spec.containers[0] | .env, .resources'
    proxy_server
}
# The key type and the years left of each certificate.
terms() {
    # shellcheck disable=SC2016
    on cp1 'for name in apiserver etcd/peer front-proxy-client; do
        openssl x509 -in /etc/kubernetes/pki/$name.crt -noout -text | grep -o "Public-Key.*"
        openssl x509 -in /etc/kubernetes/pki/$name.crt -noout -checkend $((9 * 365 * 86400))
    done' | sort -u | xargs
}
serial() { on cp1 openssl x509 -in /etc/kubernetes/pki/apiserver.crt -noout -serial; }
ten_years='Certificate will not expire Public-Key: (256 bit)'

log "A flag that the new release lacks stops the upgrade before anything is disrupted"
edit_kubeadm_config 's/^    dataDir: .*/&\n    extraArgs: [{name: enable-v2, value: "true"}]/'
finds 2 'BLOCKER \[flag-removed\].*--enable-v2 of etcd'
edit_kubeadm_config '/enable-v2/d; s/^scheduler: {}/scheduler: {extraArgs: [{name: no-such-flag, value: x}]}/'
leaves_alone 'cp1 w1' play 2 upgrade.yml
said 'flag-removed.*: --no-such-flag of kube-scheduler\.'
edit_kubeadm_config 's/^scheduler: .*/scheduler: {}/'

log "So does a patch that does not apply"
echo 'kubeadm_patches: [{target: etcd, type: json, patch: [{op: add, path: /no/where, value: hunter2}]}]' >"$LAB_STATE/patch.yml"
leaves_alone 'cp1 w1' play 2 upgrade.yml -e "@$LAB_STATE/patch.yml"
said 'settings-refused.*could not apply'
never_said hunter2

log "The site's edits"
on cp1 bash -e >/dev/null <<'END'
sed 's/^kubernetesVersion.*/&\ncertificateValidityPeriod: 87600h\nencryptionAlgorithm: ECDSA-P256/' /root/kubeadm.yaml >/root/long.yaml
kubeadm certs renew all --config /root/long.yaml
install -D /etc/kubernetes/admin.conf /root/.kube/config
install -D /etc/kubernetes/admin.conf /home/admin/.kube/config
# kubeadm would copy this into every pod that it writes.
echo FTP_PROXY=http://proxy.lab.test >>/etc/environment
END
kc -n kube-system get configmap kube-proxy -o yaml |
    sed "s#\( *\)server:.*#\1server: https://cp1.$LAB_DOMAIN:6443\n\1tls-server-name: kubernetes#" | kc replace -f -
kc -n kube-system set env daemonset/kube-proxy NO_PROXY=.lab.test
kc -n kube-system set resources deployment/coredns --limits memory=300Mi
patch_manifest etcd '{"spec": {"containers": [{"name": "etcd", "resources": {"requests": {"memory": "300Mi"}},
    "startupProbe": {"failureThreshold": 99}}]}}'
patch_manifest kube-apiserver '{"spec": {"hostAliases": [{"ip": "10.77.0.1", "hostnames": ["oidc.test"]}], "containers": [
    {"name": "kms", "image": "'"$LAB_REGISTRY"'/toolbox:v1.40.0", "args": ["-c", "trap exit TERM; sleep 9999 & wait"]},
    {"name": "kube-apiserver", "env": [{"name": "NO_PROXY", "value": ".lab.test"}],
     "resources": {"requests": {"cpu": "300m"}}, "livenessProbe": {"timeoutSeconds": 45}}]}}'
retry 300 kc -n kube-system exec kube-apiserver-site-cp1 -c kms -- sleep 0
all_pods_ready
same "the certificates" "$ten_years" "$(terms)"
edited=$(edits) issued=$(serial)

log "The upgrade names them, and keeps them"
play 0 upgrade.yml
said 'REPAIR \[manifest-customised\].*containers\[kms\] in kube-apiserver.yaml' '/home/admin/.kube/config holds an earlier certificate'
check_version 1.34.3
same "the edits" "$edited" "$(edits)"
retry 60 calls_only w1 kube-proxy "$(node_address cp1):6443"
same "the certificates" "$ten_years" "$(terms)"
holds "they are new" test "$issued" != "$(serial)"
holds "root's kubeconfig is refreshed" cmp <(on cp1 grep data: /etc/kubernetes/admin.conf) <(on cp1 grep data: .kube/config)

log "So does a renewal"
issued=$(serial)
play 0 renew-certs.yml
same "the certificates" "$ten_years" "$(terms)"
holds "they are new" test "$issued" != "$(serial)"
check_pods_and_dns
