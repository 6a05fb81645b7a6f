# From a run's plain output, one line for each task and host that did something: "task | host | outcome".
# A loop counts as changed if any item did. Order within a task is dropped, since hosts race.
function flush(    count, hosts, at) {
    count = split("localhost cp1 w1", hosts, " ")
    for (at = 1; at <= count; at++) if (hosts[at] in seen) print task " | " hosts[at] " | " seen[hosts[at]]
    split("", seen)
}
/^(TASK|RUNNING HANDLER) \[/ {
    flush()
    task = $0
    sub(/\] \*+$/, "]", task)
}
/^(ok|changed|fatal|failed): \[/ {
    outcome = substr($1, 1, length($1) - 1)
    host = $2
    gsub(/\[|\]|:/, "", host)
    if (!(host in seen) || seen[host] == "ok") seen[host] = outcome
}
END { flush() }
