# shellcheck shell=bash
# The API server's and etcd's certificates have expired.

stage() {
    local past=(-not_before 20200101000000Z -not_after 20210101000000Z)
    resign apiserver ca "${past[@]}"
    resign apiserver-etcd-client etcd/ca "${past[@]}"
    resign etcd/server etcd/ca "${past[@]}"
    retry 120 eval '! kc get nodes'
    finds 2 'BLOCKER \[certificate-expired\].*/apiserver.crt, .*/apiserver-etcd-client.crt, .*/etcd/server.crt\.' 'the API does not answer'
    allow certificate-expired
}

check() { holds "the old ones were saved" on cp1 'test -s /var/lib/muster/saved/*-before-renewal.tar.gz'; }
