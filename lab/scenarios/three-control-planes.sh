# shellcheck shell=bash
# Three control planes behind haproxy go from 1.32.3 to 1.33.4, no kubelet ahead of an API server.

serve 1.32.3 1.33.4
up cp1 cp2
up --no-runtime cp3 w1 w2
balance cp1 cp2 cp3
more_hosts kube_control_plane cp2 cp3
more_hosts kube_node w2

play 0 install.yml -vvv -e kube_version=1.32.3 -e "kube_control_plane_endpoint=balancer.$LAB_DOMAIN:6443"
never_said '\b[a-z0-9]{6}\.[a-z0-9]{16}\b|certificate_key|certificateKey'
same "the uploaded keys" '' "$(kc -n kube-system get secret kubeadm-certs --ignore-not-found -o name)"
check_version 1.32.3
check_pods_and_dns

log "A skipped minor, and a control plane left out, are refused"
leaves_alone 'cp1 w1' play 2 upgrade.yml -e kube_version=1.34.3
said minor-skipped
leaves_alone 'cp1 w1' play 2 upgrade.yml -e kube_version=1.33.4 --limit cp1,w1
said 'control-plane-left-out.*cp2, cp3'

kc -n kube-system delete service kube-dns
dns_service coredns 10.96.0.3

log "The control planes go first, and the workers follow as a wave of their own"
play 0 upgrade.yml -e kube_version=1.33.4 --limit kube_control_plane
said 'w1 was not in this run'
# A new kubelet may restart its API server, so the manifests say when those were upgraded.
last_api_server=$(for node in cp1 cp2 cp3; do on "$node" stat -c %Z /etc/kubernetes/manifests/kube-apiserver.yaml; done | sort -n | tail -1)
first_kubelet=$(for node in cp1 cp2 cp3; do on "$node" stat -c %Z /usr/local/bin/kubelet; done | sort -n | head -1)
holds "every API server was upgraded before any kubelet" test "$last_api_server" -lt "$first_kubelet"

leaves_alone 'cp1 cp2 cp3' play 0 upgrade.yml -e kube_version=1.33.4 --limit kube_node -e kube_upgrade_batch=2
same "batches of workers" 1 "$(grep -c 'PLAY \[Upgrade the workers' "$LAB_OUTPUT")"
check_version 1.33.4
same "cordoned nodes" '' "$(cordoned_nodes)"
same "the address of kube-dns" 10.96.0.10 "$(service_address kube-dns)"
check_pods_and_dns
holds "the other DNS address still answers" retry 30 pod_resolves_through 10.96.0.3
