# shellcheck shell=bash
# What the lab needs of this machine, and the cache of what it has built.

prerequisites() {
    ((EUID == 0)) || die "the lab needs root: it makes namespaces and mounts"
    local need missing=()
    for need in mmdebstrap:mmdebstrap ip:iproute2 ssh:openssh-client jq:jq curl:curl gcc:gcc \
        openssl:openssl unshare:util-linux sysctl:procps; do
        command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
    done
    [ -f /usr/share/keyrings/debian-archive-keyring.gpg ] || missing+=(debian-archive-keyring)
    [ -f /usr/include/unistd.h ] || missing+=(libc6-dev)
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || die "install these first: ${missing[*]}"
    log "installing ${missing[*]}"
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y \
        --no-install-recommends "${missing[@]}" </dev/null >/dev/null
}

# cached NAME RECIPE BUILDER [ARGUMENT...]: print the folder that `BUILDER FOLDER ARGUMENT...` fills,
# building it first if need be. The key covers the builder's code, its arguments and RECIPE, which
# is whatever else the result depends on.
cached() {
    local name=$1 recipe=$2 builder=$3 key dir
    shift 3
    key=$({ declare -f "$builder" && printf '%s\n' "$recipe" "${@//"$LAB_DIR"/}"; } | sha256sum)
    dir=$LAB_DIR/cache/$name-${key:0:12}
    mkdir -p "$LAB_DIR/cache"
    if [ ! -d "$dir" ]; then
        (
            flock 9
            [ ! -d "$dir" ] || exit 0
            rm -rf --one-file-system "$dir.partial"
            mkdir "$dir.partial"
            log "building $name"
            timed "built $name" "$builder" "$dir.partial" "$@"
            mv "$dir.partial" "$dir"
        ) 9>"$dir.lock" >&2
    fi
    echo "$dir"
}

# The controller's SSH key, and the certificate authority that only the nodes trust.
credentials() { cached credentials "$LAB_REGISTRY" build_credentials; }

build_credentials() {
    local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650)
    chmod 700 "$1"
    ssh-keygen -q -t ed25519 -N '' -C lab -f "$1/id_ed25519"
    "${new[@]}" -subj '/CN=muster lab' -keyout "$1/ca.key" -out "$1/ca.crt" 2>/dev/null
    "${new[@]}" -subj "/CN=$LAB_REGISTRY" -keyout "$1/registry.key" -out "$1/registry.crt" \
        -CA "$1/ca.crt" -CAkey "$1/ca.key" -addext basicConstraints=CA:FALSE \
        -addext "subjectAltName=DNS:$LAB_REGISTRY" 2>/dev/null
    rm "$1/ca.key"
}
