# shellcheck shell=bash
# Clusters that are built once, and afterwards booted from a copy of their disks.

# saved_cluster RECIPE BUILDER [ARGUMENT...]: leave running the cluster that BUILDER makes. As for
# `cached`, the name covers the builder's code, its arguments and RECIPE; and the month, because
# certificates age. Call `serve` first.
saved_cluster() {
    local recipe=$1 builder=$2 key name nodes servers=()
    shift 2
    key=$({
        declare -f "$builder" new_disk
        printf '%s\n' "$recipe" "$@" "$(tools_root)" "$(credentials)" "$(date +%Y-%m)"
    } | sha256sum)
    name=$builder-${key:0:12}
    mkdir -p "$LAB_DIR/saved"
    exec 7>"$LAB_DIR/saved/$name.lock"
    flock 7
    if [ -d "$LAB_DIR/saved/$name" ]; then
        exec 7>&-
        timed "restored $name" restore "$name"
    else
        "$builder" "$@" 7>&-
        timed "saved $name" save "$name"
        exec 7>&-
    fi
    serve
    nodes=("$LAB_STATE"/nodes/*)
    nodes=("${nodes[@]##*/}")
    mapfile -t servers < <(printf '%s\n' "${nodes[@]}" | grep ^cp)
    ((${#servers[@]} == 1)) || balance "${servers[@]}"
    local booted
    booted=$(date -u +%FT%TZ)
    up "${nodes[@]}"
    timed "the cluster is up" retry 400 all_pods_ready_since "$booted"
}

# all_pods_ready_since TIME: what the API server remembers from before the boot does not count.
all_pods_ready_since() {
    kc get pods -A -o json | jq -e --arg since "$1" \
        '.items | length > 0 and all(.status.containerStatuses[0] | .ready and .state.running.startedAt >= $since)' >/dev/null &&
        kc wait nodes --all --for=condition=Ready --timeout=1s
}
