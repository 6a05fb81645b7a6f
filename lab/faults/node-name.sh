# shellcheck shell=bash
# A host was renamed after it joined, and the machines are slow.

stage() {
    on w1 "sed -i 's/--hostname-override=site-w1//' /var/lib/kubelet/kubeadm-flags.env"
    finds 0 'REPAIR \[host-renamed\] w1 is the node site-w1, but its kubelet will call itself w1'
    RUN_ARGUMENTS+=(-e kube_wait_seconds=420)
}

check() {
    same "nodes" 'site-cp1 site-w1' "$(kc get nodes -o 'jsonpath={.items[*].metadata.name}')"
    said 'timeout: 7m0s'
}
