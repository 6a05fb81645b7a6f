# shellcheck shell=bash
# What lab/demo and lab/test share: getting muster, and a lab that is gone when they are.

# shellcheck source=lab/lib/lab.sh
. "$(dirname "${BASH_SOURCE[0]}")/lab.sh"
# shellcheck source=lab/lib/cluster.sh
. "$LAB_SOURCE/lib/cluster.sh"

LAB_CHECKOUT=$(dirname "$LAB_SOURCE")

# Sets MUSTER, unless the caller has.
build_muster() {
    if [ -z "${MUSTER:-}" ]; then
        local build="cd ${LAB_CHECKOUT@Q} && cargo build --locked --message-format json-render-diagnostics"
        local shell=(bash)
        # Under sudo, the toolchain and the checkout are the user's.
        [ "${SUDO_USER:-root}" = root ] || shell=(runuser --login "$SUDO_USER")
        "${shell[@]}" -c 'command -v cargo' >/dev/null || die "install Rust, or set MUSTER to a built muster"
        log "building muster"
        MUSTER=$("${shell[@]}" -c "$build" | jq -rR 'fromjson? | .executable // empty')
    fi
    MUSTER=$(realpath "$(command -v "$MUSTER")") || die "MUSTER names no program"
}

# drive FUNCTION [ARGUMENT...]: run it from the checkout with an empty lab, and wipe that afterwards.
drive() {
    local cgroup
    prerequisites
    build_muster
    mkdir -p "$LAB_DIR/labs"
    exec 8>"$LAB_STATE.lock"
    flock -n 8 || die "the lab $LAB_NAME is in use; set LAB_NAME to run another beside it"
    trap clean_up EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
    stop_cgroup "$(lab_cgroup).driver"
    wipe
    # In the background so that a signal is seen at once, and in a cgroup so that all of it can be ended.
    cgroup=$(lab_cgroup).driver
    mkdir "$cgroup"
    (
        echo "$BASHPID" >"$cgroup/cgroup.procs"
        cd "$LAB_CHECKOUT"
        "$@"
    ) 8>&- &
    wait $!
}

clean_up() {
    local status=$?
    trap '' HUP INT TERM
    stop_cgroup "$(lab_cgroup).driver" 2>/dev/null
    if [ -n "${LAB_KEEP:-}" ]; then
        log "the lab is kept; remove it with: LAB_NAME=$LAB_NAME lab/lab wipe"
    else
        wipe
        log "cleaned up after $SECONDS s"
    fi
    exit "$status"
}

# muster ARGUMENT...: as the controller.
muster() {
    log "muster $*"
    hub "$MUSTER" "$@"
}
