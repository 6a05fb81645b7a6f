# shellcheck shell=bash
# kubeadm's configuration sets a feature gate that the new version lacks.

stage() {
    edit_kubeadm_config 's/^apiServer: {}/apiServer: {extraArgs: [{name: feature-gates, value: "TTLAfterFinished=true,APIServerTracing=true"}]}/'
    leaves_alone 'cp1 w1' play 2 upgrade.yml -e "$(repair_setting)"
    said 'feature-gate-removed.* gates: TTLAfterFinished=true\.'
    edit_kubeadm_config 's/^apiServer: .*/apiServer: {}/'
}
