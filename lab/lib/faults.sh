# shellcheck shell=bash
# Staging the faults of lab/faults on one cluster, which then has one upgrade. Each file defines
# `stage`, which plants its fault and has preflight name it, and perhaps `check`, for afterwards.

ALLOWED_REPAIRS=()
RUN_ARGUMENTS=()

# allow REPAIR...: for every later run.
allow() { ALLOWED_REPAIRS+=("$@"); }

repair_setting() { jq -cn '{kube_repair: $ARGS.positional}' --args "${ALLOWED_REPAIRS[@]}"; }

# finds EXIT_CODE PATTERN... [-- ARGUMENT...]: preflight says these, and changes nothing.
finds() {
    local status=$1 patterns=() before
    shift
    while (($#)) && [ "$1" != -- ]; do patterns+=("$1") && shift; done
    before=$(stored_state)
    play "$status" preflight.yml -e "$(repair_setting)" "${RUN_ARGUMENTS[@]}" "${@:2}"
    said "${patterns[@]}"
    changed_nothing
    diff <(echo "$before") <(stored_state) >&2 || die "preflight changed the cluster"
}

# The nodes' files, and the API's objects while it answers. Processes are left out: a fault may
# keep one crashing.
stored_state() {
    local node
    for node in "$LAB_STATE"/nodes/*; do
        on "${node##*/}" 'find /usr/bin/kube* /etc/kubernetes /var/lib/kubelet/*.* /var/lib/muster /opt/muster \
            -type f -printf "%p %i %T@\n" 2>/dev/null | sort'
    done
    kc get --raw /version --request-timeout=3s &>/dev/null || return 0
    # After etcd has restarted, the API server is ready before it lists every kind.
    retry 120 save_api_objects
    # The cluster itself takes a token's signature out of cluster-info when the token expires.
    jq -c '.items[] | [.metadata.uid, .spec, (.data // {} | with_entries(select(.key | startswith("jws-kubeconfig-") | not)))]' \
        "$LAB_STATE/objects.json"
}

save_api_objects() {
    kc get -A services,configmaps,deployments,daemonsets,nodes -o json --request-timeout=3s >"$LAB_STATE/objects.json"
}

# with_faults NAME...
with_faults() {
    local fault
    for fault; do
        log "Staging $fault"
        # shellcheck source=/dev/null
        . "$LAB_SOURCE/faults/$fault.sh"
        stage
    done
    upgrade_and_check "$@"
}

upgrade_and_check() {
    local fault
    log "One upgrade, with all that is still staged"
    play 0 upgrade.yml -v -e "$(repair_setting)" "${RUN_ARGUMENTS[@]}"
    check_version 1.34.3
    same "cordoned nodes" '' "$(cordoned_nodes)"
    check_pods_and_dns
    for fault; do
        unset -f check
        # shellcheck source=/dev/null
        . "$LAB_SOURCE/faults/$fault.sh"
        ! declare -F check >/dev/null || check
    done
    ALLOWED_REPAIRS=()
    finds 0 'No findings'
}

# edit_kubeadm_config SED_SCRIPT
edit_kubeadm_config() {
    local edited
    edited=$(kc -n kube-system get configmap kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}' | sed "$1")
    kc -n kube-system patch configmap kubeadm-config -p "$(jq -n --arg text "$edited" '{data: {ClusterConfiguration: $text}}')"
}

# edit_manifest COMPONENT SED_SCRIPT: on cp1. It returns once the old process has gone.
edit_manifest() {
    local old
    old=$(on cp1 pgrep -x "$1")
    on cp1 "sed ${2@Q} /etc/kubernetes/manifests/$1.yaml >/root/edited && mv /root/edited /etc/kubernetes/manifests/$1.yaml"
    retry 180 on cp1 test ! -e "/proc/$old"
}

# resign CERTIFICATE AUTHORITY OPTION...: in cp1's folder of certificates, with `openssl x509`.
resign() {
    on cp1 "cd /etc/kubernetes/pki && openssl x509 -in $1.crt -CA $2.crt -CAkey $2.key ${*:3} -out /root/resigned &&
        mv /root/resigned $1.crt"
}

all_pods_ready() { retry 300 kc wait -n kube-system pods --all --for=condition=Ready --timeout=5s; }

# play_behind ARGUMENT...: start muster, and go on. CONTROLLER is its process id.
play_behind() {
    log "muster $*, in the background"
    rm -f "$LAB_STATE/controller"
    # shellcheck disable=SC2016
    hub sh -c 'echo $$ >"$0"; exec "$@"' "$LAB_STATE/controller" "$MUSTER" "$@" >"$LAB_OUTPUT" 2>&1 &
    CONTROLLER_JOB=$!
    retry 10 test -s "$LAB_STATE/controller"
    CONTROLLER=$(<"$LAB_STATE/controller")
}

# await SECONDS COMMAND...: as `retry`, but only while that muster runs.
await() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" >/dev/null 2>&1; do
        if ! kill -0 "$CONTROLLER" || ((SECONDS > deadline)); then
            cat "$LAB_OUTPUT" && die "never saw: ${*:2}"
        fi
        sleep 0.5
    done
}

# ends_with EXIT_CODE: of that muster.
ends_with() {
    local status=0
    wait "$CONTROLLER_JOB" || status=$?
    cat "$LAB_OUTPUT"
    same "exit code of the run in the background" "$1" "$status"
}
