# shellcheck shell=bash
# With two workers, a replicated Service with a disruption budget answers throughout an upgrade.

serve 1.33.4 1.34.3
cluster_by_hand 1.33.4 w1 w2
more_hosts kube_node w2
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
kc -n kube-system scale deployment coredns --replicas 1
retry 120 kc rollout status deployment/shop --timeout=10s

on cp1 'cat >/root/ask' <<'END'
exec 3<>/dev/tcp/10.96.0.80/80 && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && grep -qx open <&3
END
retry 60 on cp1 timeout 5 bash /root/ask
on cp1 systemd-run --quiet sh -c "'while sleep 0.3; do timeout 10 bash /root/ask && echo yes || echo no; done >/run/answers'"
first_pods=$(kc get pods -l app=shop -o name)

log "The control plane goes first, and the workers follow as a wave of their own"
play 0 upgrade.yml --limit cp1 -e "kube_state_file=$LAB_STATE/state.json"
said 'node-left-out.*site-w1, site-w2' '\(site-w2\) +worker +Ready'
same "the exported state" 'v1.33.4 3' "$(jq -r '"\(.version) \(.hosts | length)"' "$LAB_STATE/state.json")"
leaves_alone cp1 play 0 upgrade.yml --limit kube_node

answers=$(on cp1 cat /run/answers)
holds "the Service was asked throughout: $(grep -c yes <<<"$answers") times" test "$(grep -c yes <<<"$answers")" -gt 200
same "requests that failed" 0 "$(grep -c no <<<"$answers" || true)"
same "pods that were never moved" '' "$(kc get pods -l app=shop -o name | grep -Fx "$first_pods" || true)"
same "replicas of CoreDNS" 1 "$(kc -n kube-system get deployment coredns -o 'jsonpath={.spec.replicas}')"
check_version 1.34.3
same "cordoned nodes" '' "$(cordoned_nodes)"
check_pods_and_dns
