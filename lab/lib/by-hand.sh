# shellcheck shell=bash
# A cluster as an operator would install it without muster: plain kubeadm, programs in /usr/bin,
# Debian's runtime, a network of their own, no control plane endpoint, and node names that are not
# the host names (cp1 is "site-cp1").

# copy_programs FOLDER NODE DESTINATION. tar would fail if another lab linked one of them meanwhile.
copy_programs() {
    local program
    for program in kubeadm kubelet kubectl; do
        on "$2" "install -D -m 755 /dev/stdin $3/$program" <"$1/$program"
    done
}

# cluster_by_hand VERSION WORKER...: such a cluster, running, from saved disks if there are any.
cluster_by_hand() { saved_cluster "$(declare -f install_by_hand kubeadm_settings prepare_by_hand)" boot_and_install "$@"; }

boot_and_install() {
    up cp1 "${@:2}"
    install_by_hand "$@"
}

# kubeadm_settings VERSION: BY_HAND_SETTINGS holds more lines of the ClusterConfiguration.
kubeadm_settings() {
    cat <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {name: site-cp1, ignorePreflightErrors: [SystemVerification]}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$1
imageRepository: $LAB_REGISTRY
networking: {podSubnet: 10.244.0.0/16, serviceSubnet: 10.96.0.0/12}
${BY_HAND_SETTINGS:-}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: [none]
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
oomScoreAdj: 0
conntrack: {maxPerCore: 0}
END
}

# install_by_hand VERSION WORKER...
install_by_hand() {
    local version=$1 nodes=(cp1 "${@:2}") node join
    each prepare_by_hand "${nodes[@]}"
    kubeadm_settings "$version" | on cp1 'cat >/root/kubeadm.yaml'
    on cp1 kubeadm init --config /root/kubeadm.yaml --skip-token-print >"$LAB_STATE/logs/by-hand.log"
    join=$(on cp1 kubeadm token create --print-join-command)
    for node in "${nodes[@]:1}"; do
        on "$node" sh <<<"$join --node-name site-$node --ignore-preflight-errors SystemVerification" \
            >>"$LAB_STATE/logs/by-hand.log"
    done
    retry 180 kc wait nodes --all --for=condition=Ready --timeout=10s
    retry 180 kc -n kube-system rollout status deployment/coredns --timeout=10s
}

# Works on install_by_hand's variables.
prepare_by_hand() {
    local node=$1 programs pause peer address
    programs=$(kubernetes_programs "$version")
    pause=$("$programs/kubeadm" config images list --kubernetes-version "v$version" \
        --image-repository "$LAB_REGISTRY" | grep /pause:)
    address=$(node_address "$node")
    copy_programs "$programs" "$node" /usr/bin
    for peer in "${nodes[@]}"; do
        peer=$(node_address "$peer")
        [ "$peer" = "$address" ] || echo "ExecStartPre=ip route replace 10.244.${peer##*.}.0/24 via $peer"
    done | on "$node" 'mkdir -p /etc/systemd/system/kubelet.service.d &&
        { echo [Service] && cat; } >/etc/systemd/system/kubelet.service.d/routes.conf'
    on "$node" bash -e >>"$LAB_STATE/logs/by-hand-$node.log" <<END
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update </dev/null
apt-get -qq install -y --no-install-recommends conntrack iptables containernetworking-plugins </dev/null 2>&1
cat >/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$pause"
  restrict_oom_score_adj = true
  disable_cgroup = true
  disable_apparmor = true
  cni.bin_dir = "/usr/lib/cni"
TOML
install -D -m 644 /dev/stdin /etc/cni/net.d/10-site.conflist <<JSON
{"cniVersion": "1.0.0", "name": "site", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam",
            "ranges": [[{"subnet": "10.244.${address##*.}.0/24"}]]}}]}
JSON
cat >/usr/lib/systemd/system/kubelet.service <<'UNIT'
[Unit]
After=containerd.service
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \$KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
UNIT
echo 'net.ipv4.ip_forward = 1' >/etc/sysctl.d/site.conf
sysctl -q -p /etc/sysctl.d/site.conf
systemctl daemon-reload
systemctl restart containerd
systemctl -q enable kubelet
END
}
