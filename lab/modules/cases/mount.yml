given: |
  mkdir -p /srv/mount/source
  printf '# ours\n/dev/none  /srv/other\text4 noauto' >/etc/fstab
state: |
  show /etc/fstab
  find /srv/mount | sort
  grep ' /srv/mount' /proc/mounts | cut -d' ' -f2,3,4 | cut -d, -f1-3 | sed 's/,lowerdir.*//'
cases:
  - name: mounts, making the mount point
    task: {ansible.posix.mount: {path: /srv/mount/a/b c, src: tmpfs, fstype: tmpfs, opts: size=1m, state: mounted}}
  - name: remounts with new options
    task: {ansible.posix.mount: {path: /srv/mount/a/b c, src: tmpfs, fstype: tmpfs, opts: size=2m, state: mounted}}
  - name: remounts on request
    task: {ansible.posix.mount: {path: /srv/mount/a/b c, opts: ro, state: remounted}}
    expect: always
  - name: unmounts
    task: {ansible.posix.mount: {name: /srv/mount/a/b c, state: unmounted}}
  - name: binds a folder
    task: {ansible.posix.mount: {path: /srv/mount/bound, src: /srv/mount/source, fstype: none, opts: bind, state: mounted}}
  - name: removes a mount and its point
    task: {ansible.posix.mount: {path: /srv/mount/bound, state: absent}}
  - name: only lists
    task: {ansible.posix.mount: {path: none, src: /swap, fstype: swap, opts: sw, boot: false, passno: 2, state: present}}
  - name: only unlists
    task: {ansible.posix.mount: {path: none, src: /swap, state: absent_from_fstab}}
  - name: mounts without listing
    task: {ansible.posix.mount: {path: /srv/mount/brief, src: tmpfs, fstype: tmpfs, opts: size=1m, state: ephemeral}}
    expect: always
  - name: leaves another source's mount alone
    task: {ansible.posix.mount: {path: /srv/mount/brief, src: other, fstype: tmpfs, state: ephemeral}}
    expect: fails
    varies: [msg]
    shows: [already mounted with a different source]
  - name: takes back the line and the folders when mounting fails
    task: {ansible.posix.mount: {path: /srv/mount/x/y, src: tmpfs, fstype: tmpfs, opts: size=odd, state: mounted}}
    expect: fails
