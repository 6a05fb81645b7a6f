# shellcheck shell=bash
# The registry lacks the new images.

stage() {
    finds 0 'WARNING \[image-missing\].*/nowhere/kube-apiserver:v1.34.3 \(its registry does not have it' -- \
        -e "kube_image_repo=$LAB_REGISTRY/nowhere"
    finds 0 'WARNING \[image-missing\].* \(its registry cannot be reached' -- -e kube_image_repo=files.lab.test:1
    leaves_alone 'cp1 w1' play 2 upgrade.yml -e "$(repair_setting)" -e "kube_image_repo=$LAB_REGISTRY/nowhere"
    said "cannot pull $LAB_REGISTRY/nowhere/kube-apiserver"
}
