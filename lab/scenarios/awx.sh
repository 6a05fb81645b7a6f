# shellcheck shell=bash
# One inventory in three slices, each sent through ansible-runner to a container of the execution environment.

# shellcheck source=lab/lib/ansible.sh
. "$LAB_SOURCE/lib/ansible.sh"
# shellcheck source=lab/lib/execution-environment.sh
. "$LAB_SOURCE/lib/execution-environment.sh"

SLICES=3
# n4 fails a task, and n6 is never started.
hosts=(n1 n2 n3 n4 n5 n6)
tools=$(ansible_environment ansible-builder ansible-runner==2.4.3)/bin
up --no-runtime n1 n2 n3 n4 n5
build_execution_environment "$tools" "${LAB_DIST:?set LAB_DIST to the folder that scripts/release wrote}"
cd "$LAB_STATE" || exit
echo 'word: sesame' | "$tools/ansible-vault" encrypt --vault-password-file <(echo opener) --output secrets.yml

# prepare SLICE: a job's folder as AWX makes it, with every third host, a key, and a password to type.
prepare() {
    local job=slice-$1 index
    cp -r "$LAB_SOURCE/files/awx" "$job"
    mkdir "$job"/{env,inventory}
    for ((index = $1; index < ${#hosts[@]}; index += SLICES)); do
        echo "${hosts[index]} ansible_host=${hosts[index]}.$LAB_DOMAIN"
    done >"$job/inventory/hosts"
    cp secrets.yml home/.ssh/known_hosts "$job/project"
    cp home/.ssh/id_ed25519 "$job/env/ssh_key"
    echo "slice: $1" >"$job/env/extravars"
    echo 'ANSIBLE_SSH_COMMON_ARGS: -o UserKnownHostsFile=/runner/project/known_hosts' >"$job/env/envvars"
    echo '"Vault password:": opener' >"$job/env/passwords"
    echo '-u admin --ask-vault-pass -e @secrets.yml' >"$job/env/cmdline"
}

run_slice() {
    "$tools/ansible-runner" transmit "slice-$1" --playbook job.yml --ident job |
        in_execution_environment ansible-runner worker --private-data-dir /runner |
        "$tools/ansible-runner" process "slice-$1" --ident job
}

jobs=()
for ((slice = 0; slice < SLICES; slice++)); do
    prepare "$slice"
    run_slice "$slice" >"logs/slice-$slice.log" 2>&1 &
    jobs+=($!)
done
wait "${jobs[@]}" || true
cat logs/slice-*.log

# counted FIELD: what the slices' statistics list there.
counted() {
    jq -rs "[.[] | select(.event == \"playbook_on_stats\").event_data.$1] | flatten | sort | join(\" \")" \
        slice-*/artifacts/job/job_events/*.json
}
holds "the image's ansible-playbook is muster" \
    grep -q muster <<<"$(in_execution_environment ansible-playbook --version </dev/null)"
same "the hosts that were processed" "${hosts[*]}" "$(counted 'processed | keys')"
same "the hosts that failed" n4 "$(counted 'failures | keys')"
same "the hosts that were unreachable" n6 "$(counted 'dark | keys')"
same "the artifacts" 'n1 n2 n3 n5' "$(counted artifact_data.finished)"
same "the slices' exit codes" '2 0 4' "$(awk 1 slice-*/artifacts/job/rc | xargs)"
for index in 0 1 2 3 4; do
    node=${hosts[index]}
    same "what $node got" "slice $((index % SLICES)): sesame" "$(on "$node" cat /srv/visited)"
    same "$node's cached facts" "$node" \
        "$(jq -r .ansible_hostname "slice-$((index % SLICES))/artifacts/job/fact_cache/$node")"
done
same "the artifacts that hold a secret" '' "$(grep -rlE 'sesame|opener' slice-*/artifacts)"
