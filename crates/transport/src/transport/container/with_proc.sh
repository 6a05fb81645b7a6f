# shellcheck shell=sh disable=SC2329
# Runs a command while the chroot $0 has a /proc, which the agent needs. Agents in one chroot stack
# their mounts, so that each takes away only its own. This outlives a controller that is killed.
# A mount's source is `muster`, or `muster-folder` if the last to leave is to remove the folder too.
proc=$0/proc

locked() (flock 9 && "$@") 9<"$0"

# Prints the source, if it mounts anything.
attach() {
  source=$(findmnt --noheadings --output SOURCE --mountpoint "$proc" 2>/dev/null | tail -n 1)
  if [ "$source" != muster ] && [ "$source" != muster-folder ]; then
    [ ! -e "$proc/self" ] || return 0
    if mkdir "$proc" 2>/dev/null; then source=muster-folder; else source=muster; fi
  fi
  if mount -t proc -o nosuid,nodev,noexec "$source" "$proc"; then echo "$source"; else tidy; fi
}

detach() {
  umount -l "$proc"
  tidy
}

tidy() {
  [ "$source" != muster-folder ] || rmdir "$proc" 2>/dev/null
}

source=$([ -d "$0" ] && [ ! -L "$proc" ] && locked attach)
"$@"
status=$?
[ -z "$source" ] || locked detach
exit "$status"
