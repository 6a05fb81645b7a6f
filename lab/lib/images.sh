# shellcheck shell=bash
# The images that kubeadm asks for, assembled from real programs, as docker-registry stores them.

# images VERSION: a registry storage folder with that release's images and `toolbox:1`.
images() {
    local programs coredns tools recipe
    programs=$(kubernetes_programs "$1")
    coredns=$(coredns_program)
    tools=$(tools_root)
    recipe=$(declare -f fill_image is_at_most add_debian add_busybox store_image store_blob link_blob)
    recipe+=$(cat "$LAB_SOURCE"/files/{pause.c,etcd-shim,etcdctl-shim,coredns-shim})
    cached "images-$1" "$recipe" build_images "$1" "$programs" "$coredns" "$tools"
}

build_images() {
    local store=$1/docker/registry/v2 tree=$1/tree version=$2 programs=$3 coredns=$4 tools=$5
    local image names
    names=$("$programs/kubeadm" config images list --kubernetes-version "v$version" \
        --image-repository "$LAB_REGISTRY")
    for image in $names toolbox:1; do
        image=${image##*/}
        mkdir -p "$tree/usr/local/bin"
        fill_image "${image%:*}" "${image#*:}"
        store_image "${image%:*}" "${image#*:}"
        rm -rf "$tree"
    done
}

# The functions below work on build_images' variables.

# fill_image NAME TAG: put the image's files in $tree, with its entry point at /usr/local/bin/NAME.
fill_image() {
    local entry=$tree/usr/local/bin/$1 path
    case $1 in
        pause) gcc -Os -static -o "$entry" "$LAB_SOURCE/files/pause.c" ;;
        toolbox)
            add_busybox
            printf '#!/bin/sh\nexec /bin/sh "$@"\n' | install /dev/stdin "$entry"
            ;;
        etcd)
            add_debian /usr/bin/{etcd,etcdctl}
            # Kubernetes built the earlier images itself, and left etcdutl out.
            is_at_most "$2" 3.6.4-0 || add_debian /usr/bin/etcdutl
            [[ $2 == 3.[45].* ]] || install "$LAB_SOURCE/files/etcdctl-shim" "${entry}ctl"
            add_busybox
            install "$LAB_SOURCE/files/etcd-shim" "$entry"
            ;;
        coredns)
            add_busybox
            install "$coredns/coredns" "$tree/coredns"
            install "$LAB_SOURCE/files/coredns-shim" "$entry"
            ;;
        kube-proxy)
            install "$programs/$1" "$entry"
            for path in "$tools"/usr/lib/*/xtables/*.so; do install -D "$path" "$tree${path#"$tools"}"; done
            add_debian /usr/sbin/{xtables-nft-multi,nft,conntrack}
            for path in "$tools"/usr/lib/*/libm.so.6; do install -D "$path" "$tree${path#"$tools"}"; done
            for path in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "$tree/usr/sbin/$path"; done
            ;;
        *)
            install "$programs/$1" "$entry"
            # conda-forge's builds need the dynamic loader, although ldd calls them static.
            add_debian /usr/bin/true
            ;;
    esac
}

# is_at_most VERSION LIMIT
is_at_most() { printf '%s\n' "$@" | sort --version-sort --check=quiet; }

# add_debian PATH...: programs of the tools root, with their libraries.
add_debian() {
    local path libraries
    libraries=$(chroot "$tools" ldd "$@" | grep -oP '/\S+(?= \(0x)' | sort -u)
    for path in "$@" $libraries; do
        install -D "$tools$(chroot "$tools" realpath "$path")" "$tree$path"
    done
}

add_busybox() {
    local applet
    install -D "$tools/usr/bin/busybox" "$tree/bin/busybox"
    for applet in sh cat sed sleep wget nslookup httpd; do ln -s busybox "$tree/bin/$applet"; done
}

# store_image NAME TAG: $tree as one layer, uncompressed to spare the processor.
store_image() {
    local repository=$store/repositories/$1 oci=application/vnd.oci.image layer config manifest
    layer=$(tar -C "$tree" --sort=name --mtime=@0 --owner=0 --group=0 -c . | store_blob "$oci.layer.v1.tar")
    config=$(jq -n --arg entry "/usr/local/bin/$1" --arg arch "$(lab_architecture)" --arg tag "$2" \
        --argjson layer "$layer" '{
            architecture: $arch, os: "linux", rootfs: {type: "layers", diff_ids: [$layer.digest]},
            config: {Entrypoint: [$entry], Labels: {tag: $tag},
                     Env: ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"]}}' |
        store_blob "$oci.config.v1+json")
    manifest=$(jq -n --arg type "$oci.manifest.v1+json" --argjson config "$config" --argjson layer "$layer" \
        '{schemaVersion: 2, mediaType: $type, config: $config, layers: [$layer]}' |
        store_blob "$oci.manifest.v1+json")
    link_blob "$layer" "$repository/_layers/DIGEST"
    link_blob "$config" "$repository/_layers/DIGEST"
    link_blob "$manifest" "$repository/_manifests/revisions/DIGEST"
    link_blob "$manifest" "$repository/_manifests/tags/$2/index/DIGEST"
    link_blob "$manifest" "$repository/_manifests/tags/$2/current"
}

# store_blob MEDIA_TYPE: store standard input and print its descriptor.
store_blob() {
    local hash blob
    mkdir -p "$store"
    hash=$(tee "$store/incoming" | openssl dgst -sha256 -r)
    hash=${hash:0:64}
    blob=$store/blobs/sha256/${hash:0:2}/$hash/data
    mkdir -p "${blob%/*}"
    mv "$store/incoming" "$blob"
    printf '{"mediaType": "%s", "digest": "sha256:%s", "size": %s}\n' "$1" "$hash" "$(stat -c %s "$blob")"
}

# link_blob DESCRIPTOR FOLDER
link_blob() {
    local digest dir
    digest=$(jq -r .digest <<<"$1")
    dir=${2/%DIGEST/${digest/://}}
    mkdir -p "$dir"
    printf %s "$digest" >"$dir/link"
}
