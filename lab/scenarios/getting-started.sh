# shellcheck shell=bash
# docs/getting-started.md, typed into a 24-row terminal; then a drain that a budget holds up.

PAGE=$LAB_CHECKOUT/docs/getting-started.md
command -v tmux >/dev/null || apt-get -qq install -y --no-install-recommends tmux </dev/null >/dev/null

terminal() { hub tmux -S "$LAB_STATE/tmux.socket" -f /dev/null -u "$@"; }
screen() { terminal capture-pane -p -J "$@" | sed 's/ *$//'; }
shows() { screen | grep -qE -- "$1"; }
is_waiting() { screen | grep . | tail -n 1 | grep -qE '^\$$|Type yes to go on:$'; }

# What differs from one run, or one machine, to the next.
masked() {
    sed -E -e 's/ [0-9]+:[0-9]{2}  / M:SS  /; s/^Finished in [^.]*(\.[0-9] s)?\./Finished in TIME./' \
        -e 's/[0-9]{8}T[0-9]{6}Z/STAMP/; s/[0-9.]+ [KMG]iB/SIZE/' -e "s#$LAB_STATE/home|/home/admin#HOME#" |
        grep -vE '^$|^\$$'
}

# type_in COMMAND: and say yes to its question. It leaves all that was shown in LAB_OUTPUT.
type_in() {
    terminal send-keys C-l
    retry 10 is_waiting
    terminal clear-history
    terminal send-keys -l "$1"
    retry 10 shows '^\$ .'
    terminal send-keys Enter
    retry 1200 is_waiting
    if shows 'Type yes to go on:$'; then
        screen >"$LAB_STATE/question.txt"
        terminal send-keys yes Enter
        retry 10 shows 'go on: yes'
        "${2:-true}"
        retry 1200 is_waiting
    fi
    screen -S - | tee "$LAB_OUTPUT"
}

# follow COMMAND: the page must show it with the output that it has here.
follow() {
    type_in "$1"
    awk -v first="\$ $1" '$0 == first { is_inside = 1 } /^```/ { is_inside = 0 } is_inside' "$PAGE" >"$LAB_STATE/page.txt"
    holds "the page shows what $1 printed" diff <(masked <"$LAB_STATE/page.txt") <(masked <"$LAB_OUTPUT")
}

serve 1.33.4 1.34.3
up cp1
up --no-runtime w1
mkdir "$LAB_STATE/bin"
ln -s "$MUSTER" "$LAB_STATE/bin/muster"
terminal new-session -d -x 80 -y 24 -c "$LAB_STATE/home" "env PS1='$ ' PATH='$LAB_STATE/bin:$PATH' bash --norc"
terminal set-option -g status off
terminal resize-window -x 80 -y 24
retry 10 is_waiting

type_in 'muster init my-cluster'
type_in 'cd my-cluster'
project=$LAB_STATE/home/my-cluster
sed -i "s/[.]example/.$LAB_DOMAIN/" "$project/inventory/hosts.yml"
cp inventory/group_vars/all/lab.yml "$project/inventory/group_vars/all"
follow 'muster exec all -i inventory --become -a whoami --forks 1'

follow 'muster run install.yml -i inventory -e kube_version=1.33.4'
holds "the plan was on the screen at the question" grep -q 'A new cluster' "$LAB_STATE/question.txt"
check_version 1.33.4

follow 'muster run upgrade.yml -i inventory'
holds "the nodes were on the screen at the question" grep -q '^NODES' "$LAB_STATE/question.txt"
holds "the upgrade took at most 60 rows" test "$(sed '1d; /^\$$/,$d' "$LAB_OUTPUT" | fold -w 80 | wc -l)" -le 60
check_version 1.34.3
check_pods_and_dns

log "A drain says which pod holds it up, and why"
kc create deployment ledger --image "$LAB_REGISTRY/toolbox:1" -- sh -c 'trap exit TERM; sleep 3600 & wait'
kc create poddisruptionbudget ledger --selector app=ledger --min-available 1
retry 120 kc rollout status deployment/ledger --timeout=10s
watch_drain() {
    retry 120 shows 'waiting: disruption budget ledger holds default/ledger-'
    screen
    holds "the live lines name the node" shows 'w1 \(node 1 of 1\)'
}
type_in 'muster run remove-node.yml -e kube_remove=w1 -e kube_drain_seconds=30' watch_drain
said 'FAILED: \[w1\] Drain the node' 'It is schedulable again'
never_said '/\.cache/'
