# shellcheck shell=bash
# A kubelet is given a flag that 1.34 has removed.

stage() {
    local unit=/usr/lib/systemd/system/kubelet.service
    on w1 "sed -i 's/KUBELET_KUBEADM_ARGS/& --register-schedulable=true/' $unit"
    finds 2 "BLOCKER \[kubelet-flag-removed\].* w1 .*--register-schedulable in $unit"
    on w1 "sed -i 's/ --register-schedulable=true//' $unit"
}
