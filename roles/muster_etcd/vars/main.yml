kube_etcd_folder: "{{ kube_stage_dir }}/etcd/{{ kube_etcd_release }}"
kube_etcd_programs: "{{ kube_etcd_folder }}/unpacked/{{ kube_etcd_archive }}"
kube_etcd_file: "{{ kube_etcd_download | combine({'staged': kube_etcd_folder ~ '/etcd.tar.gz', 'unpacked': kube_etcd_folder ~ '/unpacked'}) }}"
