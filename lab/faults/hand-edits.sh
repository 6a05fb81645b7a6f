# shellcheck shell=bash
# A manifest and a kubelet's configuration were edited by hand, which kubeadm would undo.

stage() {
    edit_manifest kube-scheduler 's/bind-address=127.0.0.1/bind-address=0.0.0.0/'
    on w1 'echo "maxPods: 250" >>/var/lib/kubelet/config.yaml'
    all_pods_ready
    finds 2 'BLOCKER \[manifest-edited\].* --bind-address in kube-scheduler.yaml\.' \
        'BLOCKER \[kubelet-config-edited\].* w1 .*: maxPods: 250\.'
    edit_kubeadm_config 's/^scheduler: {}/scheduler: {extraArgs: [{name: bind-address, value: 0.0.0.0}]}/'
    on w1 sed -i /^maxPods/d /var/lib/kubelet/config.yaml
}

check() { holds "the flag is kept" on cp1 grep -q bind-address=0.0.0.0 /etc/kubernetes/manifests/kube-scheduler.yaml; }
