# shellcheck shell=bash
# Workloads by which a scenario tells that a cluster kept serving, and kept its data.

# open_shop: a Service of two pods with a disruption budget, which cp1 asks three times a second.
open_shop() {
    kc apply -f - <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      # It ignores SIGTERM, and so serves on until kube-proxy has stopped sending to it.
      terminationGracePeriodSeconds: 10
      containers:
      - name: shop
        image: $LAB_REGISTRY/toolbox:1
        args: [-c, 'echo open >/dev/shm/index.html; exec httpd -f -p 80 -h /dev/shm']
        readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 2, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {clusterIP: 10.96.0.80, selector: {app: shop}, ports: [{port: 80}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: shop}}}
END
    retry 120 kc rollout status deployment/shop --timeout=10s
    on cp1 'cat >/root/ask' <<'END'
exec 3<>/dev/tcp/10.96.0.80/80 && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -qx open <&3
END
    retry 60 on cp1 timeout 5 bash /root/ask
    on cp1 systemd-run --quiet sh -c "'while sleep 0.3; do timeout 10 bash /root/ask && echo yes || echo no; done >/run/answers'"
    kc get pods -l app=shop -o name >"$LAB_STATE/first-pods"
}

# shop_stayed_open LEAST_ANSWERS: although each of its pods was moved.
shop_stayed_open() {
    local answers
    answers=$(on cp1 cat /run/answers)
    holds "the Service was asked throughout: $(grep -c yes <<<"$answers") times" test "$(grep -c yes <<<"$answers")" -gt "$1"
    same "requests that failed" 0 "$(grep -c no <<<"$answers" || true)"
    same "pods that were never moved" '' "$(kc get pods -l app=shop -o name | grep -Fxf "$LAB_STATE/first-pods" || true)"
}

# open_ledger TEXT: a pod that serves that text from a Secret.
open_ledger() {
    kc create secret generic ledger "--from-literal=index.html=$1"
    kc apply -f - <<END
apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger}
spec:
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: data, secret: {secretName: ledger}}]
      containers:
      - name: ledger
        image: $LAB_REGISTRY/toolbox:1
        args: [-c, exec httpd -f -p 80 -h /data]
        volumeMounts: [{name: data, mountPath: /data}]
END
    ledger_says "$1"
}

ledger_says() {
    retry 240 ledger_answers "$1"
    log "ok: the workload serves $1"
}

ledger_answers() { [ "$(kc exec deployment/ledger -- wget -q -O- http://127.0.0.1/ </dev/null)" = "$1" ]; }

# in_etcd KEY: its value as a stacked etcd has it.
in_etcd() {
    local pki=/etc/kubernetes/pki/etcd pod
    pod=$(kc -n kube-system get pods -l component=etcd -o name | head -1)
    kc -n kube-system exec "$pod" -- etcdctl --cacert $pki/ca.crt --cert $pki/peer.crt --key $pki/peer.key \
        get "$1" --print-value-only </dev/null | tr -cd '[:print:]'
}
