# shellcheck shell=bash
# The registry lacks the new images.

stage() {
    leaves_alone 'cp1 w1' play 2 upgrade.yml -e "$(repair_setting)" -e "kube_image_repo=$LAB_REGISTRY/nowhere"
    said "cannot pull $LAB_REGISTRY/nowhere/kube-apiserver"
}
