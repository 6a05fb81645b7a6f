# shellcheck shell=bash
# Many faults on one cluster: preflight names each, and one upgrade repairs them and ends healthy.

# Those that stop the API server come last. coredns-version would hide the other faults of DNS.
(($#)) || set -- minor-skipped kubelet-flag disruption-budget hand-edits feature-gate image-missing cordoned \
    api-restart node-name coredns-plugins dns-address-taken etcd-loopback certificate-expired etcd-tls

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1
finds 0 '1 of 1 members healthy' 'WARNING \[etcd-patch-old\]' 'w1 \(node site-w1\) +worker +Ready +v1.33.4 +debian 13 +a.*containerd 1.* sudo +[-+][0-9] s'
never_said image-missing
with_faults "$@"
