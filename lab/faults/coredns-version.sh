# shellcheck shell=bash
# CoreDNS runs a build whose tag kubeadm does not know.

stage() {
    local node image=$LAB_REGISTRY/coredns:v1.12.0
    for node in $(kc get nodes -o 'jsonpath={.items[*].metadata.name}'); do
        on "${node#site-}" "ctr -n k8s.io images pull $image >/dev/null 2>&1; ctr -n k8s.io images tag $image $image-site"
    done
    kc -n kube-system set image deployment/coredns "coredns=$image-site"
    retry 180 kc -n kube-system rollout status deployment/coredns --timeout=10s
    finds 0 'REPAIR \[coredns-unmigratable\].*v1.12.0-site'
}

check() {
    same "CoreDNS's image" "$LAB_REGISTRY/coredns:v1.12.0-site" \
        "$(kc -n kube-system get deployment coredns -o 'jsonpath={.spec.template.spec.containers[0].image}')"
    holds "the Corefile was saved" on cp1 grep -q Corefile /var/lib/muster/saved/coredns-before-v1.34.3.json
}
