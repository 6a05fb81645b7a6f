# shellcheck shell=bash
# Settings and small helpers. Sourcing this file brings in the whole lab.
set -euo pipefail
shopt -s inherit_errexit
umask 022
export LC_ALL=C.UTF-8

LAB_SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export LAB_DIR=${LAB_DIR:-/var/cache/muster-lab}
export LAB_NAME=${LAB_NAME:-muster}
LAB_STATE=$LAB_DIR/labs/$LAB_NAME
LAB_DOMAIN=lab.test
LAB_NET=10.77.0
LAB_REGISTRY=registry.$LAB_DOMAIN
LAB_FILES=http://files.$LAB_DOMAIN

log() { printf '%(%T)T lab: %s\n' -1 "$*" >&2; }

die() {
    log "error: $*"
    exit 1
}

# same WHAT EXPECTED FOUND
same() {
    [ "$2" = "$3" ] || die "$1: expected ${2@Q}, found ${3@Q}"
    log "ok: $1: ${2:-none}"
}

# timed LABEL COMMAND...
timed() {
    local timed_label=$1 timed_start=$SECONDS
    shift
    "$@"
    log "$timed_label: $((SECONDS - timed_start)) s"
}

# retry SECONDS COMMAND...: repeat COMMAND quietly until it succeeds.
retry() {
    local deadline=$((SECONDS + $1)) output
    shift
    until output=$("$@" 2>&1); do
        ((SECONDS < deadline)) || die "timed out: $*"$'\n'"$output"
        sleep 0.3
    done
}

# each FUNCTION ARGUMENT...: call FUNCTION once per argument, in parallel.
each() {
    local function=$1 argument job jobs=() status=0
    shift
    for argument; do
        "$function" "$argument" &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job" || status=$?; done
    return "$status"
}

[[ $LAB_NAME =~ ^[a-zA-Z0-9][a-zA-Z0-9_-]*$ ]] || die "LAB_NAME may hold letters, digits, - and _: $LAB_NAME"
[[ $LAB_DIR =~ ^/[^[:space:]:,]+$ ]] || die "LAB_DIR must be an absolute path without space, colon or comma: $LAB_DIR"

# shellcheck source=lab/lib/cache.sh
. "$LAB_SOURCE/lib/cache.sh"
# shellcheck source=lab/lib/roots.sh
. "$LAB_SOURCE/lib/roots.sh"
# shellcheck source=lab/lib/downloads.sh
. "$LAB_SOURCE/lib/downloads.sh"
# shellcheck source=lab/lib/images.sh
. "$LAB_SOURCE/lib/images.sh"
# shellcheck source=lab/lib/hub.sh
. "$LAB_SOURCE/lib/hub.sh"
# shellcheck source=lab/lib/nodes.sh
. "$LAB_SOURCE/lib/nodes.sh"
