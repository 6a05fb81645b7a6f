# shellcheck shell=bash
# Every node is cordoned, and CoreDNS's pods are Pending.

stage() {
    kc cordon -l kubernetes.io/os=linux
    kc -n kube-system delete pods -l k8s-app=kube-dns --now
    retry 60 kc -n kube-system wait pods -l k8s-app=kube-dns --for=condition=PodScheduled=false --timeout=5s
    finds 2 'BLOCKER \[nowhere-to-go\] Every node .*: site-cp1, site-w1' 'BLOCKER \[dns-down\] coredns-.* is Pending'
    kc uncordon -l kubernetes.io/os=linux
    all_pods_ready
}
