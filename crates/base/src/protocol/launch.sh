# shellcheck shell=sh disable=SC2154,SC3067
# Finds the cached agent or takes a new one from standard input, verifies it, and becomes it.
# The controller appends `remote_tmp`, `removes_agent`, `choose_agent` and the call of `launch`.
# Only the shell and what BusyBox has are used; `test -O` is in every Linux shell.

say() {
  printf '\nmuster-launch-1 %s\n' "$*"
}

is_ours() {
  [ -O "$1" ] && [ ! -L "$1" ]
}

# BLAKE2 takes a fifth of the time of SHA-256.
is_genuine() {
  if [ -n "$blake2b" ] && command -v b2sum >/dev/null; then
    [ "$(b2sum <"$1")" = "$blake2b  -" ]
  else
    [ "$(sha256sum <"$1")" = "$sha256  -" ]
  fi
}

# Names the file as it is now. Every write changes its ctime, which no program can set, and what a
# power cut loses is from another boot. A clock of whole seconds could hide a write.
mark_of() {
  read -r boot </proc/sys/kernel/random/boot_id && status=$(stat -c %d-%i-%s-%z "$1") &&
    [ "${status#*.000000000}" = "$status" ] && mark=${1%/*}/.verified-$boot-$status
} 2>/dev/null

# Hashes the file, unless it is known not to have been touched since it was last hashed.
is_usable() {
  is_ours "$1" && [ -x "$1" ] || return
  mark_of "$1" || { is_genuine "$1"; return; }
  [ ! -L "$mark" ] || return 0
  is_genuine "$1" || return
  { rm -f "${1%/*}"/.verified-* && ln -s "${1##*/}" "$mark"; } 2>/dev/null || true
}

run_cached() {
  if is_ours "$1" && is_usable "$1/agent-$sha256"; then
    exec "$1/agent-$sha256" __agent
  fi
}

# Hosts may share a home over NFS, where replacing a program kills those who run it. So a good copy
# that arrived first stays.
publish() {
  if ln "$1" "$2" 2>/dev/null || is_usable "$2"; then rm -f "$1"; else mv -f "$1" "$2"; fi
}

# Unpacks one upload, and takes all of it even if the disk fills. It is stored first: with a slow
# reader, sshd copies its whole buffer for each packet.
receive() {
  if command -v gzip >/dev/null; then say need gzip "$machine"; else say need plain "$machine"; fi
  read -r packing size || return
  head -c "$size" | { cat >"$1" || cat >/dev/null; }
  # shellcheck disable=SC2094 # gzip reads the removed file, and writes a new one.
  [ "$packing" = plain ] || { rm "$1" && gzip -d >"$1" && chmod 700 "$1"; } <"$1"
}

# For a container or a chroot, of which an image may be made.
run_and_remove() {
  "$1" __agent
  status=$?
  rm -f "$1"
  rmdir "${1%/*}" 2>/dev/null
  exit "$status"
}

install_in() {
  (umask 077 && mkdir -p "$1") 2>/dev/null
  new=$1/agent-$sha256.$(uname -n).$$
  if ! { is_ours "$1" && chmod 700 "$1" && echo '#!/bin/sh' >"$new"; } 2>/dev/null; then
    problem='not writable'
  elif ! { chmod 700 "$new" && "$new"; } 2>/dev/null; then
    problem='mounted noexec'
  elif ! { receive "$new" && is_genuine "$new"; }; then
    problem='the copy was incomplete'
  elif [ "$removes_agent" = true ]; then
    run_and_remove "$new"
  elif publish "$new" "$1/agent-$sha256"; then
    exec "$1/agent-$sha256" __agent
  else
    problem='not writable'
  fi
  is_ours "$1" && rm -f "$new"
  problems="$problems${problems:+; }$1: $problem"
}

in_each_folder() {
  [ -z "$remote_tmp" ] || "$1" "$remote_tmp/muster-${user_id:=$(id -u)}"
  [ ! -O "$HOME" ] || "$1" "$HOME/.muster"
  for base in /var/tmp /tmp /dev/shm "/run/user/${user_id:=$(id -u)}" /run; do
    [ ! -w "$base" ] || "$1" "$base/muster-$user_id"
  done
}

launch() {
  machine=$(uname -sm)
  if ! choose_agent "$machine"; then
    say foreign "$machine"
    exit 1
  fi
  user_id='' problems=''
  in_each_folder run_cached
  in_each_folder install_in
  say failed "no folder on the node can hold the agent ($problems);" \
    "set ansible_remote_tmp to one that allows programs to run"
  exit 1
}
