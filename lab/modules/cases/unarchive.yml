given: |
  rm -rf /srv/unarchive; mkdir -p /srv/unarchive/tar /srv/unarchive/stripped /srv/packed/pkg/bin
  echo tool >/srv/packed/pkg/bin/tool; echo words >/srv/packed/pkg/README; ln -sf tool /srv/packed/pkg/bin/alias
  tar -C /srv/packed --sort=name --mtime=2020-01-01 -cJf /srv/pkg.tar.xz pkg
state: show /srv/unarchive
varies: [extract_results.cmd]
cases:
  - name: unpacks with an owner
    task: {unarchive: {src: /srv/pkg.tar.xz, remote_src: true, dest: /srv/unarchive/tar, owner: admin, list_files: true}}
    expect: unpredicted
  - name: restores a file that changed
    given: echo other >/srv/unarchive/tar/pkg/README
    task: {unarchive: {src: /srv/pkg.tar.xz, remote_src: true, dest: /srv/unarchive/tar, owner: admin}}
    expect: unpredicted
  - name: strips a folder and leaves out a file
    task: {unarchive: {src: /srv/pkg.tar.xz, remote_src: true, dest: /srv/unarchive/stripped, extra_opts: [--strip-components=1], exclude: [pkg/README], mode: "0750"}}
    expect: unpredicted
