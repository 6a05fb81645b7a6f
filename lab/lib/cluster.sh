# shellcheck shell=bash
# Looking at a lab cluster with kubectl alone, so that muster is never its own judge.

# kc ARGUMENT...: kubectl as the administrator, on LAB_ADMIN or else cp1.
kc() { on "${LAB_ADMIN:-cp1}" kubectl --kubeconfig /etc/kubernetes/admin.conf "${@@Q}"; }

# A web server on every node. Each must fetch from each by address, and from the Service by name.
check_pods_and_dns() {
    local pods pod name address
    kc apply -f - >/dev/null <<END
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations: [{operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
      - name: web
        image: $LAB_REGISTRY/toolbox:1
        args: [-c, 'echo "\$HOSTNAME" >/dev/shm/index.html; exec httpd -f -p 80 -h /dev/shm']
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
END
    retry 180 kc rollout status daemonset/web --timeout=10s
    pods=$(kc get pods -l app=web -o json | jq -r '.items[] | "\(.metadata.name) \(.status.podIP)"')
    while read -r pod _; do
        while read -r name address; do
            retry 60 pod_fetches "$pod" "$address" "$name"
            log "pod $pod reaches pod $name at $address"
        done <<<"$pods"
        retry 60 pod_fetches "$pod" web.default.svc.cluster.local web-
        log "pod $pod resolves and reaches web.default.svc.cluster.local"
    done <<<"$pods"
}

# pod_fetches POD HOST TEXT
pod_fetches() { [[ $(kc exec "$1" -- wget -q -T 3 -O- "http://$2/" </dev/null) == "$3"* ]]; }

# pod_resolves_through ADDRESS: DNS answers there. Needs the pods of check_pods_and_dns.
pod_resolves_through() {
    local answer
    answer=$(kc exec daemonset/web -- nslookup -type=a kubernetes.default.svc.cluster.local "$1")
    grep -qx 'Address: 10.96.0.1' <<<"$answer"
}

# check_version VERSION: every kubelet, control plane pod and kube-proxy runs it, and is ready.
check_version() {
    local found
    found=$(kc get nodes -o json | jq -r '.items[] |
        "\(.status.nodeInfo.kubeletVersion) \(.status.conditions[] | select(.type == "Ready") | .status)"' | sort -u)
    same "kubelet versions and readiness" "v$1 True" "$found"
    found=$(kc -n kube-system get pods -o json | jq -r '.items[].status.containerStatuses[] |
        select(.name | startswith("kube-")) | "\(.image | sub(".*:"; "")) \(.ready)"' | sort -u)
    same "control plane and kube-proxy versions and readiness" "v$1 true" "$found"
}

cordoned_nodes() { kc get nodes --field-selector spec.unschedulable=true -o 'jsonpath={.items[*].metadata.name}'; }

# running_state NODE...: changes when a program, a configuration file or a process is replaced.
# The routes are left out: every node rightly gains one when another joins.
running_state() {
    local node
    for node; do
        # shellcheck disable=SC2016
        on "$node" 'hostname
            find /usr/bin/kube* /usr/local/*bin /etc/kubernetes /etc/containerd /etc/cni /etc/sysctl.d \
                /var/lib/kubelet/config.yaml -type f ! -name muster-pod-routes -printf "%p %i %T@\n" 2>/dev/null | sort
            for name in kubelet containerd etcd kube-apiserver; do pgrep -lx "$name" || true; done'
    done
}

# site_settings NODE...: what an upgrade has no reason to change.
site_settings() {
    local node
    for node; do
        on "$node" 'find /etc/containerd /etc/cni /etc/sysctl.d /etc/modules-load.d /etc/systemd/system \
            /usr/lib/systemd/system/kubelet.service /var/lib/dpkg/status -type f -exec sha256sum {} + | sort
            pgrep -x containerd'
    done
}

# dns_service NAME ADDRESS: a Service for CoreDNS's pods, as some installers make in place of kube-dns.
dns_service() {
    kc create -f - <<END
apiVersion: v1
kind: Service
metadata: {name: $1, namespace: kube-system}
spec:
  clusterIP: $2
  selector: {k8s-app: kube-dns}
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}]
END
}

service_address() { kc -n kube-system get service "$1" -o 'jsonpath={.spec.clusterIP}'; }
