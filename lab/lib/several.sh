# shellcheck shell=bash
# Running several scenarios, LAB_JOBS at a time, each in a lab and with a log of its own.

export LAB_NAME=${LAB_NAME:-test}
# shellcheck source=lab/lib/driver.sh
. "$(dirname "${BASH_SOURCE[0]}")/driver.sh"

LAB_RESULTS=$LAB_DIR/results/$LAB_NAME

# several ci | all [CHECKOUT] | each SCENARIO...
several() {
    local names=() checkout='' name file at_once=${LAB_JOBS:-2}
    case $1 in
        ci) mapfile -t names <"$LAB_SOURCE/ci-scenarios" ;;
        each) names=("${@:2}") ;;
        all)
            [ -z "${2:-}" ] || checkout=$(realpath -e "$2")
            for file in "$LAB_SOURCE"/scenarios/*.sh; do
                name=$(basename "$file" .sh)
                grep -qxF "$name" "$LAB_SOURCE/ci-scenarios" || names+=("$name")
            done
            ;;
    esac
    ((${#names[@]})) || die "name the scenarios to run"
    [[ $at_once =~ ^[1-9][0-9]*$ ]] || die "LAB_JOBS must be a number above 0: $at_once"
    for name in "${names[@]}"; do [ -f "$LAB_SOURCE/scenarios/$name.sh" ] || die "there is no scenario $name"; done
    prerequisites
    build_muster
    mkdir -p "$LAB_RESULTS"
    for name in "${names[@]}"; do rm -f "$LAB_RESULTS/$name".{log,outcome}; done

    trap 'jobs -pr | xargs -r kill; wait; exit 130' HUP INT TERM
    for name in "${names[@]}"; do
        while (($(jobs -pr | wc -l) >= at_once)); do wait -n || true; done
        run_and_record "$name" "$checkout" &
    done
    wait
    summarise "${names[@]}"
}

# run_and_record SCENARIO CHECKOUT
run_and_record() {
    local name=$1 arguments=() start=$SECONDS outcome=passed
    if [[ $name == *kubespray ]]; then
        [ -n "$2" ] || { echo 'skipped 0' >"$LAB_RESULTS/$name.outcome" && return; }
        arguments=("$2")
    elif [[ $name =~ ^(installers|awx)$ && ! -d ${LAB_DIST:-} ]]; then
        echo 'skipped 0' >"$LAB_RESULTS/$name.outcome" && return
    fi
    log "started $name"
    MUSTER=$MUSTER LAB_NAME=$LAB_NAME-$name "$LAB_SOURCE/test" "$name" "${arguments[@]}" >"$LAB_RESULTS/$name.log" 2>&1 &
    trap 'kill $!; wait; exit' TERM
    wait $! || outcome=FAILED
    echo "$outcome $((SECONDS - start))" >"$LAB_RESULTS/$name.outcome"
    log "$name $outcome"
}

# summarise SCENARIO...: fails if any did.
summarise() {
    local name outcome seconds status=0
    for name; do
        read -r outcome seconds <"$LAB_RESULTS/$name.outcome"
        printf '%-22s%-8s%5d s' "$name" "$outcome" "$seconds"
        case $outcome in
            skipped) printf "  it needs kubespray's checkout, or LAB_DIST" ;;
            FAILED) printf '  %s' "$LAB_RESULTS/$name.log" && status=1 ;;
        esac
        echo
    done
    printf '%-30s%5d s\n' 'in all' "$SECONDS"
    return "$status"
}
