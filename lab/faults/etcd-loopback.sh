# shellcheck shell=bash
# etcd listens on, advertises and is certified for 127.0.0.1 alone.

stage() {
    local own
    own=$(node_address cp1):2379
    on cp1 'echo subjectAltName=DNS:localhost,DNS:etcd.site,IP:127.0.0.1 >/root/names'
    resign etcd/server etcd/ca -extfile /root/names -days 300
    edit_manifest etcd "s#,https://$own##; s#$own#127.0.0.1:2379#"
    retry 300 kc get --raw /readyz
    finds 2 'BLOCKER \[etcd-loopback\]' 'BLOCKER \[etcd-certificate-address\].* not 10.77.0.11' '1 of 1 members healthy'
    allow etcd-loopback etcd-certificate-address
}

check() {
    holds "the certificate has the address, and its old names" \
        on cp1 'openssl x509 -in /etc/kubernetes/pki/etcd/server.crt -noout -ext subjectAltName | grep etcd.site | grep 10.77.0.11'
    holds "the old manifest was saved" \
        on cp1 'tar -xOf /var/lib/muster/saved/*-before-etcd-repair.tar.gz etc/kubernetes/manifests/etcd.yaml | grep -q "advertise-client-urls=https://127"'
}
