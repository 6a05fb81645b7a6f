# Everything comes from the hub. The scenario adds `lab_versions` and `lab_checksums`.
lab_files: http://files.lab.test
lab_registry: registry.lab.test
lab_release: "{{ lab_files }}/release/v{{ kube_version }}/bin/linux/{{ image_arch }}"

containerd_version: "{{ lab_versions.containerd }}"
runc_version: "{{ lab_versions.runc }}"
cni_version: "{{ lab_versions.cni }}"
etcd_version: "{{ lab_versions.etcd }}"

kubeadm_download_url: "{{ lab_release }}/kubeadm"
kubelet_download_url: "{{ lab_release }}/kubelet"
kubectl_download_url: "{{ lab_release }}/kubectl"
containerd_download_url: "{{ lab_files }}/kubespray/containerd.tar.gz"
runc_download_url: "{{ lab_files }}/kubespray/runc.{{ image_arch }}"
cni_download_url: "{{ lab_files }}/kubespray/cni.tar.gz"
etcd_download_url: "{{ lab_files }}/kubespray/etcd.tar.gz"
crictl_download_url: "{{ lab_files }}/kubespray/crictl.tar.gz"
nerdctl_download_url: "{{ lab_files }}/kubespray/nerdctl.tar.gz"

kubeadm_binary_checksum: "{{ lab_checksums['kubeadm-' ~ kube_version] }}"
kubelet_binary_checksum: "{{ lab_checksums['kubelet-' ~ kube_version] }}"
kubectl_binary_checksum: "{{ lab_checksums['kubectl-' ~ kube_version] }}"
containerd_archive_checksum: "{{ lab_checksums['containerd.tar.gz'] }}"
runc_binary_checksum: "{{ lab_checksums['runc.' ~ image_arch] }}"
cni_binary_checksum: "{{ lab_checksums['cni.tar.gz'] }}"
etcd_binary_checksum: "{{ lab_checksums['etcd.tar.gz'] }}"
crictl_binary_checksum: "{{ lab_checksums['crictl.tar.gz'] }}"
nerdctl_archive_checksum: "{{ lab_checksums['nerdctl.tar.gz'] }}"

kube_image_repo: "{{ lab_registry }}"
coredns_image_repo: "{{ lab_registry }}/coredns"
nginx_image_repo: "{{ lab_registry }}/nginx"
nginx_image_tag: lab
containerd_registries_mirrors: []

# nerdctl is a stand-in, so ctr lists and pulls.
image_info_command: "{{ bin_dir }}/ctr -n k8s.io images ls -q | paste -sd,"
image_pull_command: "{{ bin_dir }}/ctr -n k8s.io images pull"

# The hub, where no name server listens.
upstream_dns_servers: [10.77.0.1]

# Unused. Set so that a feature that is switched on later cannot aim outside the lab.
github_url: "{{ lab_files }}/absent"
dl_k8s_io_url: "{{ lab_files }}/absent"
storage_googleapis_url: "{{ lab_files }}/absent"
get_helm_url: "{{ lab_files }}/absent"
argocd_install_url: "{{ lab_files }}/absent"
gcr_image_repo: "{{ lab_registry }}"
docker_image_repo: "{{ lab_registry }}"
quay_image_repo: "{{ lab_registry }}"
github_image_repo: "{{ lab_registry }}"
azure_csi_image_repo: "{{ lab_registry }}"
azure_csi_plugin_image_repo: "{{ lab_registry }}"
gcp_pd_csi_image_repo: "{{ lab_registry }}"
ntp_servers: [10.77.0.1]
