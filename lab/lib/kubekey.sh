# shellcheck shell=bash
# A cluster laid out as KubeKey 3.1 lays it out, staged with plain kubeadm: etcd as a host service in
# /var/lib/etcd, an endpoint that only /etc/hosts knows, haproxy on each worker, a DNS Service named
# `coredns` at the third address, and a pinned CoreDNS.

KUBEKEY_ENDPOINT=lb.kubesphere.local

# stage_kubekey VERSION: on cp1 and w1, which are up.
stage_kubekey() {
    local version=$1 nodes=(cp1 w1) ssl=/etc/ssl/etcd/ssl node address join
    address=$(node_address cp1)
    each prepare_by_hand "${nodes[@]}"
    for node in "${nodes[@]}"; do
        on "$node" "echo '$address $KUBEKEY_ENDPOINT' >>/etc/hosts && rm /etc/cni/net.d/*"
        network_by_hand "$node"
    done
    start_host_etcd "$address" "$ssl" >"$LAB_STATE/logs/etcd.log" 2>&1
    BY_HAND_SETTINGS="controlPlaneEndpoint: $KUBEKEY_ENDPOINT:6443
etcd: {external: {endpoints: ['https://$address:2379'], caFile: $ssl/ca.pem, certFile: $ssl/node.pem, keyFile: $ssl/node-key.pem}}
dns: {imageRepository: $LAB_REGISTRY, imageTag: 1.9.3}
apiServer: {certSANs: [127.0.0.1, localhost], extraArgs: [{name: bind-address, value: 0.0.0.0}]}
controllerManager: {extraVolumes: [{name: host-time, hostPath: /etc/hostname, mountPath: /etc/localtime, readOnly: true}]}" \
        kubeadm_settings "$version" | sed 's/name: site-cp1/name: cp1/; s/^cgroupsPerQOS/clusterDNS: [10.96.0.3]\n&/' |
        on cp1 install -D -m 644 /dev/stdin /etc/kubernetes/kubeadm-config.yaml
    on cp1 kubeadm init --config /etc/kubernetes/kubeadm-config.yaml --skip-token-print >"$LAB_STATE/logs/kubekey.log"
    on cp1 install -D /etc/kubernetes/admin.conf .kube/config
    kc -n kube-system delete service kube-dns
    dns_service coredns 10.96.0.3
    kc -n kube-system label deployment/coredns addonmanager.kubernetes.io/mode=Reconcile
    kc -n kube-system set resources deployment/coredns --limits memory=300Mi
    kc -n kube-system get configmap kube-proxy -o yaml | sed 's#server:.*#server: https://127.0.0.1:6443#' | kc replace -f -
    kc -n kube-system delete pods -l k8s-app=kube-proxy --now

    join=$(on cp1 kubeadm token create --print-join-command)
    on w1 sh <<<"$join --ignore-preflight-errors SystemVerification" >>"$LAB_STATE/logs/kubekey.log"
    start_local_haproxy w1 "$address"
    retry 180 kc wait nodes --all --for=condition=Ready --timeout=10s
    retry 180 kc -n kube-system rollout status deployment/coredns --timeout=10s
}

# start_host_etcd ADDRESS FOLDER_OF_CERTIFICATES: on cp1.
start_host_etcd() {
    tar -C "$(tools_root)/usr/bin" -c etcd etcdctl | on cp1 tar -C /usr/local/bin -x
    on cp1 bash -e <<END
mkdir -p $2 && cd $2
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 300'
\$new -subj /CN=etcd-ca -keyout ca-key.pem -out ca.pem
for name in member node; do
    \$new -CA ca.pem -CAkey ca-key.pem -subj /CN=\$name -keyout \$name-key.pem -out \$name.pem \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:$1,IP:127.0.0.1
done
cat >/etc/etcd.env <<SETTINGS
ETCD_NAME=etcd-cp1
ETCD_DATA_DIR=/var/lib/etcd
ETCD_ADVERTISE_CLIENT_URLS=https://$1:2379
ETCD_LISTEN_CLIENT_URLS=https://$1:2379,https://127.0.0.1:2379
ETCD_CLIENT_CERT_AUTH=true
ETCD_TRUSTED_CA_FILE=$2/ca.pem
ETCD_CERT_FILE=$2/member.pem
ETCD_KEY_FILE=$2/member-key.pem
ETCDCTL_ENDPOINTS=https://127.0.0.1:2379
ETCDCTL_CACERT=$2/ca.pem
ETCDCTL_CERT=$2/node.pem
ETCDCTL_KEY=$2/node-key.pem
SETTINGS
printf '[Service]\nType=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\n' >/etc/systemd/system/etcd.service
systemctl start etcd
END
}

# start_local_haproxy NODE ADDRESS: a static pod in front of that API server, for the kubelet and the endpoint.
start_local_haproxy() {
    on "$1" bash -e <<END
mkdir -p /etc/kubekey/haproxy /etc/kubernetes/manifests
cat >/etc/kubekey/haproxy/haproxy.cfg <<CFG
global
    maxconn 1000
listen api
    bind 127.0.0.1:6443
    mode tcp
    timeout connect 5s
    timeout client 15m
    timeout server 15m
    server cp1 $2:6443
CFG
cat >/etc/kubernetes/manifests/haproxy.yaml <<POD
apiVersion: v1
kind: Pod
metadata: {name: haproxy, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
  - name: haproxy
    image: $LAB_REGISTRY/haproxy:lab
    volumeMounts: [{name: settings, mountPath: /usr/local/etc/haproxy/, readOnly: true}]
  volumes: [{name: settings, hostPath: {path: /etc/kubekey/haproxy}}]
POD
sed -i 's#server:.*#server: https://127.0.0.1:6443#' /etc/kubernetes/kubelet.conf
sed -i 's/.* $KUBEKEY_ENDPOINT/127.0.0.1 $KUBEKEY_ENDPOINT/' /etc/hosts
systemctl restart kubelet
END
}
