#!/bin/sh
# The first process of a test node, in its own mount, network and PID namespaces. $1 is the test's
# folder, which the node sees as /mnt. The node vanishes when standard input closes.
set -eu
[ $$ = 1 ] || { echo 'node.sh must be the first process of a namespace' >&2; exit 1; }

mount --bind "$1" /mnt
for folder in /home /root /run /srv /tmp /var/tmp /var/log /var/mail /dev/shm; do
  mount -t tmpfs -o mode=755 tmpfs "$folder"
done
chmod 1777 /tmp /var/tmp /dev/shm
mkdir /run/sshd /run/upper /run/work
mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work overlay /etc
ip link set lo up
echo "127.0.0.1 $(hostname)" >>/etc/hosts

for user in alice bob; do
  useradd --no-log-init --create-home --shell /bin/sh "$user"
  chmod 700 "/home/$user"
done
printf '%s\n' 'root:root word' 'alice:alice word' 'bob:bob word' | chpasswd --crypt-method SHA256
echo 'root,alice ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers

ssh-keygen -q -t ed25519 -N '' -f /mnt/id
ssh-keygen -q -t ed25519 -N '' -f /run/host_key
cp /mnt/id.pub /etc/authorized_keys
mkdir -p /mnt/home/.ssh
echo "127.*,::1,localhost $(cat /run/host_key.pub)" >/mnt/home/.ssh/known_hosts

# `restart-sshd SETTING...` leaves the open sessions alone, as a service manager does.
mkdir /run/bin
cat >/run/bin/restart-sshd <<'SCRIPT'
#!/bin/sh
set -eu
[ ! -e /run/sshd.pid ] || kill "$(cat /run/sshd.pid)"
while [ -e /run/sshd.pid ]; do sleep 0.02; done
printf '%s\n' "$@" 'HostKey /run/host_key' 'AuthorizedKeysFile /etc/authorized_keys' \
  'StrictModes no' 'PidFile /run/sshd.pid' 'KbdInteractiveAuthentication no' >/run/sshd_config
/usr/sbin/sshd -f /run/sshd_config -E /run/sshd.log
until [ -s /run/sshd.pid ]; do sleep 0.02; done
SCRIPT
# `signal-sessions SIGNAL` signals the processes that hold this node's SSH connections.
cat >/run/bin/signal-sessions <<'SCRIPT'
#!/bin/sh
for session in $(ss -Htnp state established 'sport = :22' | grep -o 'pid=[0-9]*'); do
  kill -s "$1" "${session#pid=}" || true
done
SCRIPT
chmod 755 /run/bin/*
/run/bin/restart-sshd

echo ready
# `wait` also collects the orphans that come to a first process.
exec 3<&0
cat <&3 >/dev/null &
wait $!
