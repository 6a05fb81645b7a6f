# shellcheck shell=bash
# CHECKOUT [muster|ansible]: unmodified kubespray installs 1.33.4 and upgrades it to 1.34.3.

# shellcheck source=lab/lib/foreign.sh
. "$LAB_SOURCE/lib/foreign.sh"
# shellcheck source=lab/lib/kubespray.sh
. "$LAB_SOURCE/lib/kubespray.sh"

runner=${2:-muster}
[[ $runner =~ ^(muster|ansible)$ ]] || die "the runner is muster or ansible, not $runner"

serve 1.33.4 1.34.3
use_kubespray "${1:-}"
up_for_kubespray cp1 w1

kubespray "$runner" cluster.yml
retry 180 kc -n kube-system wait pods --all --for=condition=Ready --timeout=10s
check_version 1.33.4
check_pods_and_dns

kubespray "$runner" upgrade-cluster.yml -e kube_version=1.34.3
retry 180 kc -n kube-system rollout status daemonset/kube-proxy --timeout=10s
retry 180 kc -n kube-system wait pods --all --for=condition=Ready --timeout=10s
check_version 1.34.3
check_pods_and_dns

for playbook in cluster upgrade-cluster; do
    record=$KUBESPRAY_RECORDS/$LAB_NAME.$playbook
    if [ -f "$record.ansible.outcomes" ] && [ -f "$record.muster.outcomes" ]; then
        log "$playbook.yml: outcomes that differ between the latest runs of Ansible (<) and muster (>)"
        diff "$record".{ansible,muster}.outcomes || (($? == 1))
    fi
done
