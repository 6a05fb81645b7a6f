# shellcheck shell=bash
# The API server is down for a while, after a restart of the runtime and the kubelet.

stage() {
    # shellcheck disable=SC2016
    on cp1 'systemctl stop kubelet; kill -KILL $(pgrep -x kube-apiserver); systemctl restart containerd'
    finds 2 'BLOCKER \[api-down\].*kube-apiserver is not running' -- -e kube_settle_seconds=0
    on cp1 systemd-run --on-active=10 --timer-property=AccuracySec=1s systemctl start kubelet
    play 0 preflight.yml -e "$(repair_setting)" -e kube_settle_seconds=240
    said '1 of 1 control planes healthy'
    all_pods_ready
}
