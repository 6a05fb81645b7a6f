# shellcheck shell=bash
# After half a rollback, the API server calls etcd without TLS, and cannot start.

stage() {
    edit_manifest kube-apiserver '/--etcd-\(cafile\|certfile\|keyfile\)=/d; s#--etcd-servers=https#--etcd-servers=http#'
    finds 2 'BLOCKER \[etcd-tls-mismatch\].*the API server calls http://127.0.0.1:2379' 'the API does not answer'
    allow etcd-tls-mismatch
    play 0 upgrade.yml --check -e "$(repair_setting)"
    said 'REPAIR \[etcd-tls-mismatch\]' 'muster will save the manifests'
    changed_nothing
}
