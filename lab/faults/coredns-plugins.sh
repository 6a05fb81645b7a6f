# shellcheck shell=bash
# The Corefile has a plugin that kubeadm cannot migrate, and the new CoreDNS does not start.

stage() {
    local node ctr='ctr -n k8s.io images'
    for node in cp1 w1; do
        on "$node" "$ctr pull $LAB_REGISTRY/toolbox:1 && $ctr tag --force $LAB_REGISTRY/toolbox:1 $LAB_REGISTRY/coredns:v1.12.1" >/dev/null
    done
    kc -n kube-system get configmap coredns -o json |
        jq '.data.site = "log\n" | .data.Corefile |= sub("errors"; "errors\n    import /etc/coredns/site")' | kc replace -f -
    kc -n kube-system patch deployment coredns --type=json \
        -p '[{"op": "add", "path": "/spec/template/spec/volumes/0/configMap/items/-", "value": {"key": "site", "path": "site"}}]'
    retry 180 kc -n kube-system rollout status deployment/coredns --timeout=10s
    finds 0 'REPAIR \[coredns-plugins\].*: import'
}

check() {
    said 'new CoreDNS did not start'
    same "CoreDNS's pods, and those that are ready" '2 2' \
        "$(kc -n kube-system get deployment coredns -o 'jsonpath={.status.replicas} {.status.readyReplicas}')"
    holds "the Corefile was saved" on cp1 grep -q /etc/coredns/site /var/lib/muster/saved/coredns-before-v1.34.3.json
}
