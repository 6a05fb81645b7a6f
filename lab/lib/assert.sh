# shellcheck shell=bash
# Running playbooks in a scenario, and asserting on what they said and did.

LAB_OUTPUT=$LAB_STATE/logs/last-run.log

# play EXIT_CODE PLAYBOOK [ARGUMENT...]: run it on the current folder's inventory and those of
# `more_hosts`.
play() {
    local expected=$1 playbook=$2 status=0 start=$SECONDS inventories=(-i "${LAB_INVENTORY:-inventory}")
    shift 2
    [ ! -f "$LAB_STATE/more-hosts.ini" ] || inventories+=(-i "$LAB_STATE/more-hosts.ini")
    muster run "$playbook" "${inventories[@]}" "$@" 2>&1 | tee "$LAB_OUTPUT" || status=$?
    same "exit code of $playbook, after $((SECONDS - start)) s" "$expected" "$status"
}

# more_hosts GROUP NODE...
more_hosts() {
    local node
    echo "[$1]" >>"$LAB_STATE/more-hosts.ini"
    for node in "${@:2}"; do echo "$node ansible_host=$node.$LAB_DOMAIN"; done >>"$LAB_STATE/more-hosts.ini"
}

# said PATTERN...: the last run printed each.
said() {
    local pattern
    for pattern; do
        grep -qE -- "$pattern" "$LAB_OUTPUT" || die "muster did not say: $pattern"
        log "ok: muster said $pattern"
    done
}

never_said() {
    ! grep -E -- "$1" "$LAB_OUTPUT" || die "muster should not have said: $1"
    log "ok: muster never said $1"
}

changed_nothing() {
    said ' changed=0 '
    never_said ' changed=[1-9]'
}

# The names of the last run's tasks that changed something on any host.
changed_tasks() {
    awk '/^(TASK|RUNNING HANDLER) \[/ { task = $0 } /^changed: / { print task }' "$LAB_OUTPUT" | uniq | sed -E 's/^[^[]*\[(.*)\] \*+$/\1/'
}

# leaves_alone 'NODE...' COMMAND...: no program, configuration or process of those nodes is replaced.
leaves_alone() {
    local names=$1 nodes before after
    read -ra nodes <<<"$names"
    shift
    before=$(running_state "${nodes[@]}")
    "$@"
    after=$(running_state "${nodes[@]}")
    diff <(echo "$before") <(echo "$after") >&2 || die "this touched $names: $*"
    log "ok: $names untouched"
}

# holds WHAT COMMAND...
holds() {
    "${@:2}" || die "not true: $1"
    log "ok: $1"
}
