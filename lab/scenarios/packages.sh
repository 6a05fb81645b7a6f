# shellcheck shell=bash
# The programs come from deb packages on one node and rpm packages on another, a repository a minor.

serve 1.33.4 1.34.3
up cp1
up --packages createrepo-c,dnf,rpm w1
install_by_hand 1.33.4 w1

# publish VERSION: laid out as on pkgs.k8s.io.
publish() {
    local repository=$LAB_STATE/www/core:/stable:/v${1%.*} programs name root=$LAB_STATE/deb
    programs=$(kubernetes_programs "$1")
    mkdir -p "$repository/deb"
    copy_programs "$programs" w1 /root/programs
    for name in kubeadm kubelet kubectl; do
        rm -rf "$root"
        install -D "$programs/$name" "$root/usr/bin/$name"
        printf '%s\n' "Package: $name" "Version: $1-1.1" "Architecture: $(lab_architecture)" 'Maintainer: lab' \
            "Description: $name" | install -D -m 644 /dev/stdin "$root/DEBIAN/control"
        dpkg-deb -Znone --root-owner-group --build "$root" "$repository/deb/$name.deb" >/dev/null
        printf '%s\nFilename: ./%s.deb\nSize: %s\nSHA256: %s\n\n' "$(<"$root/DEBIAN/control")" "$name" \
            "$(stat -c %s "$repository/deb/$name.deb")" "$(sha256sum <"$repository/deb/$name.deb" | head -c 64)" \
            >>"$repository/deb/Packages"
        printf '%s\n' "Name: $name" "Version: $1" 'Release: 150500.1.1' "Summary: $name" 'License: none' 'AutoReqProv: no' \
            '%define _binary_payload w0.gzdio' '%define __os_install_post %{nil}' '%define _build_id_links none' \
            %description "$name" %install "install -D /root/programs/$name %{buildroot}/usr/bin/$name" %files "/usr/bin/$name" |
            on w1 "cat >/root/spec && rpmbuild --quiet -bb --define '_rpmdir /root/$1/rpm' /root/spec"
    done
    on w1 "createrepo_c --quiet /root/$1/rpm && tar -C /root/$1 -c rpm" | tar -C "$repository" -x
}
publish 1.33.4
publish 1.34.3

on cp1 bash -e <<END
echo 'deb [trusted=yes] $LAB_FILES/core:/stable:/v1.33/deb/ /' >/etc/apt/sources.list.d/kubernetes.list
apt-get -qq update </dev/null
apt-get -qq install -y kubeadm kubelet kubectl </dev/null >/dev/null
apt-mark hold kubeadm kubelet kubectl
END
on w1 bash -e <<END
mkdir -p /etc/yum.repos.d /etc/dnf/vars
echo 1 >/etc/dnf/vars/releasever
printf '%s\n' [kubernetes] name=Kubernetes baseurl=$LAB_FILES/core:/stable:/v1.33/rpm/ gpgcheck=0 \
    'exclude=kubelet kubeadm kubectl' >/etc/yum.repos.d/kubernetes.repo
dnf -qy --disableexcludes=kubernetes install kubeadm kubelet kubectl
END

log "A version that the repositories lack stops the run before any change"
leaves_alone 'cp1 w1' play 2 upgrade.yml -e kube_version=1.34.9
same "nodes that cannot download it" 2 "$(grep -c 'cannot download the package kubeadm 1.34.9' "$LAB_OUTPUT")"

play 0 upgrade.yml
check_version 1.34.3
# shellcheck disable=SC2016
same "the debs" 'hold 1.34.3-1.1' "$(on cp1 'dpkg-query -W -f "\${db:Status-Want} \${Version}\n" kubeadm kubelet kubectl' | sort -u)"
same "the rpms" 1.34.3 "$(on w1 'rpm -q --qf "%{VERSION}\n" kubeadm kubelet kubectl' | sort -u)"
holds "the files are the packages' own" on w1 rpm --verify kubeadm kubelet kubectl
holds "apt's repository has moved on" on cp1 grep -q v1.34 /etc/apt/sources.list.d/kubernetes.list
holds "dnf's too" on w1 grep -q v1.34 /etc/yum.repos.d/kubernetes.repo
same "downloads of plain files" 0 "$(grep -c url:/release/ "$LAB_STATE/logs/files.log" || true)"
same "the old kubelet, kept for a rollback" 'Kubernetes v1.33.4' "$(on w1 /opt/muster/kubernetes/v1.33.4/kubelet --version)"
check_pods_and_dns
