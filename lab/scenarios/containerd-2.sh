# shellcheck shell=bash
# On containerd 2, behind firewalld and ufw: install 1.34.0, break the pod network, upgrade to 1.34.3.

serve 1.34.0 1.34.3
serve_suite forky
up --suite forky --no-runtime --packages firewalld cp1
up --suite forky --no-runtime --packages ufw w1
cp -r inventory "$LAB_STATE"
cd "$LAB_STATE" || exit
runtime_settings forky >inventory/group_vars/all/runtime.yml
cat >>inventory/group_vars/all/runtime.yml <<'END'
containerd_cri_settings:
  disable_apparmor: true
  restrict_oom_score_adj: true
  max_concurrent_downloads: 2
  containerd: {runtimes: {runc: {options: {BinaryName: /usr/local/sbin/runc-shim}}}}
END
for node in cp1 w1; do on "$node" install /dev/stdin /usr/local/sbin/runc-shim <"$LAB_SOURCE/files/runc-shim"; done

log "cp1 has firewalld, and w1 has ufw and systemd-networkd"
on cp1 'systemctl start firewalld && firewall-cmd --state'
on w1 'ufw allow 22/tcp && ufw --force enable'
networkd_settings w1 | on w1 'cat >/etc/systemd/network/eth0.network && systemctl start systemd-networkd'
firewall_rules() { on cp1 'firewall-cmd --list-all-zones --permanent; firewall-cmd --get-policies' && on w1 ufw show added; }
rules_before=$(firewall_rules)

play 0 install.yml -e kube_version=1.34.0 -v
said '"reached": \["cp1"\], "resolved": true' '"reached": \["w1"\], "resolved": true'
check_version 1.34.0
same "the runtimes" 'containerd://2 containerd://2' \
    "$(kc get nodes -o 'jsonpath={.items[*].status.nodeInfo.containerRuntimeVersion}' | sed 's/\.[^ ]*//g')"
same "containerd's complaints of its configuration" '' \
    "$(on w1 journalctl -u containerd | grep -iE 'level=warn.*(migrated|unknown key|deprecat)' || true)"
holds "containerd has the site's setting" on w1 "containerd config dump | grep -q 'max_concurrent_downloads = 2'"
holds "other ports stay closed" on cp1 "! timeout 2 bash -c ': </dev/tcp/w1/10256'"
holds "other ports stay closed" on w1 "! timeout 2 bash -c ': </dev/tcp/cp1/10256' 2>/dev/null"

# route_comes_back COMMAND: on w1, it makes the route go.
route_comes_back() {
    local cursor
    cursor=$(on w1 journalctl --lines=0 --show-cursor --quiet | sed 's/^-- cursor: //')
    on w1 systemd-run --quiet sh -c "${1@Q}" || true
    holds "w1 gets its route back after: $1" retry 60 on w1 \
        "journalctl -u muster-pod-routes --after-cursor ${cursor@Q} | grep -q 'route 10.244.0.0/24' &&
        ip route | grep -q '^10.244.0.0/24 via'"
}
route_comes_back 'systemctl restart systemd-networkd'
route_comes_back 'ip link set eth0 down; systemctl restart muster-pod-routes; sleep 3; ip link set eth0 up'

log "Verification fails when pods cannot reach each other, unless a network policy may be why"
on w1 iptables --insert FORWARD --protocol tcp --source 10.244.0.0/24 --jump REJECT
play 2 install.yml --tags verify -e kube_wait_seconds=15
said 'cannot reach the pod on w1 at 10.244.1.[0-9]+: '
same "pods that it left" '' "$(kc -n kube-system get pods -l k8s-app=muster-probe -o name)"
on w1 iptables --delete FORWARD 1
on w1 iptables --insert FORWARD --protocol udp --dport 53 --jump DROP
kc -n kube-system create -f - <<<'{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}, "spec": {"podSelector": {}}}'
play 0 install.yml --tags verify
said 'cannot resolve kubernetes.default.svc.cluster.local through 10.96.0.10: no answer' 'may be a network policy: .*/deny'
kc -n kube-system delete networkpolicy deny
on w1 iptables --delete FORWARD 1

log "The upgrade, from an etcd image that has no etcdutl"
holds "etcd's image lacks it" on cp1 '! ls /var/lib/containerd/*.overlayfs/snapshots/*/fs/usr/bin/etcdutl 2>/dev/null'
play 0 upgrade.yml
check_version 1.34.3
holds "the controller has a snapshot" test -s "$LAB_STATE"/home/.local/state/muster/backups/*-v1.34.0/cp1/etcd.db
check_pods_and_dns

log "What was opened can be closed"
muster exec all -i inventory -b -m kube_firewall -a state=absent
holds "the firewalls are as they were" diff <(echo "$rules_before") <(firewall_rules)
