# shellcheck shell=bash
# The controller is killed in kubeadm and in a drain; `resume` finishes, and so does a run `again`.

interrupt_and_go_on() {
    local way=$1 go_on=(resume)
    [ "$way" = resume ] || go_on=(run upgrade.yml -i inventory)
    log "Going on with: muster ${go_on[*]}"
    cluster_by_hand 1.33.4 w1
    # It ignores SIGTERM, so that its eviction takes the whole grace period.
    kc create deployment slow --image "$LAB_REGISTRY/toolbox:1" -- sleep 9999
    retry 120 kc rollout status deployment/slow --timeout=10s
    on cp1 systemd-run --quiet sh -c \
        "'while sleep 0.2; do pgrep -f \"^/usr/bin/kubeadm upgrade [an]\"; done >/run/kubeadms'"

    play_behind run upgrade.yml -i inventory
    await 600 on cp1 grep -q etcd:3.6 /etc/kubernetes/manifests/etcd.yaml
    kill -KILL "$CONTROLLER"
    ends_with 137
    holds "kubeadm goes on without its controller" on cp1 pgrep -x kubeadm

    play_behind "${go_on[@]}"
    await 900 eval 'kc get pods -l app=slow -o yaml | grep deletionTimestamp'
    kill -KILL "$CONTROLLER"
    ends_with 137
    said 'waited for another upgrade'
    same "cordoned nodes" site-w1 "$(cordoned_nodes)"
    same "kubeadm processes that there have been" 1 "$(on cp1 sort -u /run/kubeadms | wc -l)"

    log "A cluster that has become unhealthy meanwhile is refused"
    retry 120 eval '! kc get pods -l app=slow -o yaml | grep deletionTimestamp'
    on w1 systemctl stop containerd
    play_behind "${go_on[@]}"
    ends_with 2
    said 'BLOCKER \[runtime-silent\]'
    on w1 systemctl start containerd

    play_behind "${go_on[@]}"
    ends_with 0
    check_version 1.34.3
    same "cordoned nodes" '' "$(cordoned_nodes)"
    check_pods_and_dns
}

(($#)) || set -- resume again
for way; do
    [[ $way =~ ^(resume|again)$ ]] || die "the ways to go on are resume and again"
    wipe
    serve 1.33.4 1.34.3
    interrupt_and_go_on "$way"
done
