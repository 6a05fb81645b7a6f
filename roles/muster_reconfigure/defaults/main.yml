# Not settings: a caller of look.yml may narrow what is compared.
kube_is_compared: "{{ kube_has_joined }}"
kube_compared_patches: "{{ kubeadm_patches }}"
