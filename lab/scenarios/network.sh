# shellcheck shell=bash
# A dual-stack DaemonSet network, from a bundle, moves before an upgrade. LAB_NETWORKS adds upstream's own.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

releases() { kc -n kube-system get pods -l app=lab-network -o 'jsonpath={.items[*].metadata.labels.release}'; }
offline() { mv "$LAB_STATE/www/networks" "$LAB_STATE/gone" && "$@" && mv "$LAB_STATE/gone" "$LAB_STATE/www/networks"; }

serve_stand_in() {
    local version chart=$LAB_STATE/cilium
    mkdir -p "$chart/templates" "$LAB_STATE/www/networks"
    cp "$LAB_SOURCE/files/network.yaml" "$chart/templates/"
    echo "image: $LAB_REGISTRY/toolbox:1" >"$chart/values.yaml"
    for version; do
        printf 'apiVersion: v2\nname: cilium\nversion: %s\n' "$version" >"$chart/Chart.yaml"
        hub "$(helm_program)/helm" package "$chart" --destination "$LAB_STATE/www/networks"
    done
}

# try_upstream PLUGIN VERSION: its objects go into the API server, where no pod of theirs can get an image.
try_upstream() {
    cat >upstream.yml <<END
- hosts: cp1
  become: true
  gather_facts: false
  tasks:
    - kube_network_plan:
        network: {plugin: $1, version: $2, url: $LAB_FILES/upstream/$1}
        version: 1.34.3
        pod_subnets: 10.99.0.0/16,fd99::/56
      register: plan
    - kube_addon: {addon: "{{ plan.moves[0].addon }}", wait: 5, helm: /opt/muster/helm/v$LAB_HELM/linux-$(lab_architecture)/helm}
END
    play 2 upstream.yml
    said 'waited 5 s for the add-on|not ready|deadline exceeded'
}

serve 1.33.4 1.34.3
serve_helm
serve_stand_in 1.18.12 1.19.6 1.20.0
up --packages conntrack,ethtool,iptables,kmod,socat cp1 w1
for node in cp1 w1; do
    on "$node" "ip address add fd77::$(node_address "$node" | cut -d. -f4)/64 dev eth0 nodad && ip -6 route add default via fd77::1"
done
enter_site
settings <<END
kube_network_plugin: cilium
kube_network_url: $LAB_FILES/networks
kube_pod_subnet: 10.244.0.0/16,fd44::/56
kube_service_subnet: 10.96.0.0/12,fd96::/112
helm_download_url: $LAB_FILES/helm
helm_version: $LAB_HELM
END

log "A new cluster gets the network from a bundle"
bundle 0 create -i inventory -o install.tar --ca-file "$(credentials)/ca.crt" -e kube_network_version=1.18.12
offline play 2 install.yml --bundle install.tar
said 'lacks what the pod network needs: .*cilium-1.20.0'
offline play 0 install.yml --bundle install.tar -e kube_network_version=1.18.12
same "the network's pods" '1.18.12 1.18.12' "$(releases)"
holds "DNS has an address of each family" grep -qE '^10\.244\.[0-9.]+ fd44:' \
    <<<"$(kc -n kube-system get pods -l k8s-app=kube-dns -o 'jsonpath={.items[0].status.podIPs[*].ip}')"
play 0 install.yml
changed_nothing
play 0 install.yml -e kube_network_plugin=calico --tags network
said 'but the cluster has cilium'

log "1.18 does not support Kubernetes 1.34, so the network moves first"
play 0 preflight.yml -e kube_version=1.34.3 -e kube_state_file=state.json
said 'cilium: 1.18.12 -> 1.19.6, before v1.34.3'
bundle 0 create -i inventory -o upgrade.tar --base install.tar --state state.json --ca-file "$(credentials)/ca.crt" -e kube_version=1.34.3
offline play 0 upgrade.yml --bundle upgrade.tar -e kube_version=1.34.3
same "the network's pods" '1.19.6 1.19.6' "$(releases)"
same "what came first" 'Install cilium 1.19.6' "$(grep -oE 'Install cilium 1.19.6|Run kubeadm upgrade' "$LAB_OUTPUT" | head -1)"
same "the defaults that it keeps" 1.18 "$(kc -n kube-system get daemonset lab-network -o 'jsonpath={.spec.template.metadata.labels.first}')"
check_version 1.34.3
check_pods_and_dns

log "A network that muster has no record of is never touched"
kc -n kube-system delete configmap muster
play 0 install.yml -e kube_version=1.34.3 -e kube_network_version=1.20.0 --skip-tags verify,kubeconfig
changed_nothing
same "the network's pods" '1.19.6 1.19.6' "$(releases)"

[ -n "${LAB_NETWORKS:-}" ] || return 0
log "The API server takes upstream's own manifests and charts, with the subnets in them"
cp -r "$LAB_NETWORKS" "$LAB_STATE/www/upstream"
for folder in "$LAB_NETWORKS"/calico/v*; do
    try_upstream calico "${folder##*/v}"
    same "Calico's pools" '10.99.0.0/16 fd99::/56' "$(kc -n kube-system get daemonset calico-node -o json |
        jq -r '[.spec.template.spec.containers[0].env[] | select(.name | test("POOL_CIDR")).value] | join(" ")')"
done
for folder in "$LAB_NETWORKS"/flannel/v*; do
    try_upstream flannel "${folder##*/v}"
    same "Flannel's networks" '10.99.0.0/16 fd99::/56' "$(kc -n kube-flannel get configmap kube-flannel-cfg -o json |
        jq -r '.data["net-conf.json"] | fromjson | "\(.Network) \(.IPv6Network)"')"
done
for chart in "$LAB_NETWORKS"/cilium/cilium-*.tgz; do
    try_upstream cilium "$(basename "${chart##*-}" .tgz)"
    same "Cilium's settings" 'kubernetes true' "$(kc -n kube-system get configmap cilium-config -o 'jsonpath={.data.ipam} {.data.enable-ipv6}')"
done
