given: rm -rf /srv/sync; mkdir -p /srv/sync/site; echo stale >/srv/sync/site/stale
state: show /srv/sync
varies: [cmd]
cases:
  - name: pushes a folder and deletes the rest
    task: {ansible.posix.synchronize: {src: tree/, dest: /srv/sync/site, delete: true, owner: false, group: false, use_ssh_args: true}}
  - name: copies on the node itself
    task:
      ansible.posix.synchronize: {src: /srv/sync/site/, dest: /srv/sync/mirror, rsync_opts: [--exclude=sub]}
      delegate_to: "{{ inventory_hostname }}"
