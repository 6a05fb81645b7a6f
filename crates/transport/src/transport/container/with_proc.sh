# shellcheck shell=sh
# Runs a command while the chroot $0 has a /proc, which the agent needs. Agents in one chroot stack
# their mounts, so that each takes away only its own. This outlives a controller that is killed.
proc=$0/proc
needs_mount() {
  [ ! -e "$proc/self" ] || findmnt --source muster --mountpoint "$proc" >/dev/null 2>&1
}

if [ -L "$proc" ] || ! needs_mount; then
  exec "$@"
fi
made=$(mkdir "$proc" 2>/dev/null && echo yes)
mounted=$([ -d "$proc" ] && mount -t proc -o nosuid,nodev,noexec muster "$proc" && echo yes)
"$@"
status=$?
[ -z "$mounted" ] || umount -l "$proc"
[ -z "$made" ] || rmdir "$proc"
exit "$status"
