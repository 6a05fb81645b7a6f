# shellcheck shell=bash
# examples/awx's image, built by ansible-builder and Podman on a Debian base, with no route out.

# The limits are low because a machine may not allow Podman's own.
PODMAN_LIMITS=(--ulimit nofile=1024:1024 --ulimit nproc=4096:4096)

lab_podman() {
    # shellcheck disable=SC2016
    hub sh -ec 'mount -t cgroup2 none /sys/fs/cgroup; exec podman "$@"' sh \
        --root "$LAB_STATE/podman/images" --runroot "$LAB_STATE/podman/run" --tmpdir "$LAB_STATE/podman/tmp" \
        --storage-driver overlay --runtime crun --cgroup-manager cgroupfs --events-backend none "$@"
}

# build_execution_environment TOOLS DIST: TOOLS has ansible-builder, and DIST muster's wheel.
build_execution_environment() {
    local base wheels folder=$LAB_STATE/environment
    hash podman crun || die "install podman and crun"
    base=$(root_with openssh-client python3-pip)
    wheels=$(wheels_for_nodes ansible-core==2.18.19 ansible-runner==2.4.3 bindep dumb-init==1.2.5 setuptools)
    tar -c -C "$base" . -C "$wheels" wheels | lab_podman import --quiet \
        --change 'ENV PIP_NO_INDEX=1' --change 'ENV PIP_FIND_LINKS=/wheels' - localhost/base
    cp -r "$LAB_CHECKOUT/examples/awx" "$folder"
    cp "$2"/*.whl "$folder"
    # Debian's Python has pip, and no ensurepip to install it with.
    echo 'options: {skip_pip_install: true}' >>"$folder/execution-environment.yml"
    (cd "$folder" && "$1/ansible-builder" create)
    lab_podman build --pull=never --isolation chroot --network host "${PODMAN_LIMITS[@]}" --layers=false \
        --build-arg EE_BASE_IMAGE=localhost/base --build-arg PKGMGR=/usr/bin/apt-get \
        --tag localhost/muster-ee "$folder/context" \
        >"$LAB_STATE/logs/image.log" 2>&1 || die "cannot build the image"$'\n'"$(tail -30 "$LAB_STATE/logs/image.log")"
}

# in_execution_environment COMMAND...: on the hub's network. The image's user needs the group 0,
# which Debian's `admin` of the same number lacks.
in_execution_environment() {
    lab_podman run --rm --interactive --pull never --network host --cgroups disabled "${PODMAN_LIMITS[@]}" \
        --user 1000:0 localhost/muster-ee "$@"
}
