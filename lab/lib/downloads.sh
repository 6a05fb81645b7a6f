# shellcheck shell=bash
# What the lab's file server offers, laid out as on the projects' own release sites.

LAB_PROGRAMS=(kubeadm kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy)
LAB_COREDNS=1.8.4

lab_architecture() {
    case $(uname -m) in
        x86_64) echo amd64 ;;
        aarch64) echo arm64 ;;
        *) die "the lab runs on x86_64 and aarch64, not $(uname -m)" ;;
    esac
}

# conda_programs FOLDER 'PACKAGE...' PROGRAM...
conda_programs() {
    local dir=$1 packages program
    read -ra packages <<<"$2"
    shift 2
    MAMBA_ROOT_PREFIX=$dir/mamba micromamba create -q -y -p "$dir/env" -c conda-forge "${packages[@]}"
    for program; do ln -L "$dir/env/bin/$program" "$dir/$program"; done
    rm -rf "$dir/env" "$dir/mamba"
}

# kubernetes_programs VERSION: a folder with the release's programs and their .sha256 files.
kubernetes_programs() {
    cached "kubernetes-$1" "$(declare -f conda_programs)" fetch_kubernetes "$1" "${LAB_PROGRAMS[@]}"
}

fetch_kubernetes() {
    local dir=$1 version=$2 program url
    shift 2
    if command -v micromamba >/dev/null; then
        conda_programs "$dir" "$(echo kubernetes-{server,node,client}="$version")" "$@"
        for program; do sha256sum <"$dir/$program" | head -c 64 >"$dir/$program.sha256"; done
    else
        url=${LAB_KUBERNETES_URL:-https://dl.k8s.io/release}/v$version/bin/linux/$(lab_architecture)
        for program; do
            curl -fsSL --retry 3 --output-dir "$dir" -O "$url/$program" -O "$url/$program.sha256"
            echo "$(<"$dir/$program.sha256")  $dir/$program" | sha256sum --check --quiet
        done
    fi
    for program; do chmod 755 "$dir/$program"; done
}

coredns_program() { cached coredns "$(declare -f conda_programs)" fetch_coredns "$LAB_COREDNS"; }

fetch_coredns() {
    local archive url=${LAB_COREDNS_URL:-https://github.com/coredns/coredns/releases/download}/v$2
    if command -v micromamba >/dev/null; then
        conda_programs "$1" "coredns=$2" coredns
    else
        archive=coredns_$2_linux_$(lab_architecture).tgz
        curl -fsSL --retry 3 --output-dir "$1" -O "$url/$archive" -O "$url/$archive.sha256"
        echo "$(head -c 64 "$1/$archive.sha256")  $1/$archive" | sha256sum --check --quiet
        tar -C "$1" -xzf "$1/$archive" coredns
    fi
}

# runtime_downloads SUITE: its containerd, runc and CNI plugins, repacked as release archives, and an
# apt repository.
runtime_downloads() {
    local root
    root=$(runtime_root "$1")
    cached "downloads-$1" "$(declare -f upstream_version index_debs)" build_runtime_downloads "$root"
}

# runtime_settings SUITE: the inventory's settings for what `serve_suite` offers.
runtime_settings() {
    local root
    root=$(runtime_root "$1")
    cat <<END
containerd_download_url: $LAB_FILES/$1/containerd
containerd_version: $(upstream_version "$root" containerd)
runc_download_url: $LAB_FILES/$1/runc
runc_version: $(upstream_version "$root" runc)
cni_download_url: $LAB_FILES/$1/cni-plugins
cni_version: $(upstream_version "$root" containernetworking-plugins)
END
}

# upstream_version ROOT PACKAGE
upstream_version() {
    # shellcheck disable=SC2016
    chroot "$1" dpkg-query -W -f '${Version}' "$2" | grep -oE '^[0-9.]+'
}

build_runtime_downloads() {
    local www=$1 tools=$2 arch version name
    arch=$(lab_architecture)

    version=$(upstream_version "$tools" containerd)
    name=containerd-$version-linux-$arch.tar.gz
    mkdir -p "$www/containerd/v$version"
    tar -C "$tools/usr" -I 'gzip -1' -cf "$www/containerd/v$version/$name" \
        bin/{containerd,containerd-shim-runc-v2,ctr}
    (cd "$www/containerd/v$version" && sha256sum "$name" >"$name.sha256sum")

    version=$(upstream_version "$tools" runc)
    install -D "$tools/usr/sbin/runc" "$www/runc/v$version/runc.$arch"
    (cd "$www/runc/v$version" && sha256sum "runc.$arch" >runc.sha256sum)

    version=$(upstream_version "$tools" containernetworking-plugins)
    name=cni-plugins-linux-$arch-v$version.tgz
    mkdir -p "$www/cni-plugins/v$version"
    tar -C "$tools/usr/lib/cni" -I 'gzip -1' -cf "$www/cni-plugins/v$version/$name" .
    (cd "$www/cni-plugins/v$version" && sha256sum "$name" >"$name.sha256")

    index_debs "$tools" "$www/debian"
}

# index_debs ROOT FOLDER: a flat apt repository of the debs in ROOT's apt cache.
index_debs() {
    local deb name
    mkdir "$2"
    for deb in "$1"/var/cache/apt/archives/*.deb; do
        name=${deb##*/}
        name=${name//[%+~]/_}
        ln "$deb" "$2/$name"
        chroot "$1" dpkg-deb --field "${deb#"$1"}"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$name" "$(stat -c %s "$deb")" \
            "$(sha256sum <"$deb" | head -c 64)"
    done >"$2/Packages"
}
