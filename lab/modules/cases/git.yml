given: |
  rm -rf /srv/origin /srv/clones; mkdir /srv/clones
  cat >/srv/commit <<'END'
  export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
  cd /srv/origin && echo "$1" >file && git add file && git -c user.name=lab -c user.email=lab@lab.test commit -qm "$1"
  END
  git init -q -b main /srv/origin; sh /srv/commit one; git -C /srv/origin tag v1; git -C /srv/origin branch side; sh /srv/commit two
state: |
  for clone in /srv/clones/*/; do
    [ ! -d "$clone" ] || (cd "$clone"; git log --format=%H; git branch -a; git --no-optional-locks status --short 2>/dev/null || :; ls -m -I FETCH_HEAD)
  done
cases:
  - name: clones
    task: {git: {repo: /srv/origin, dest: /srv/clones/a}}
  - name: follows the remote
    given: sh /srv/commit three; git -C /srv/clones/a fetch -q
    task: {git: {repo: /srv/origin, dest: /srv/clones/a}}
  - name: checks out a tag
    task: {git: {repo: /srv/origin, dest: /srv/clones/a, version: v1}}
  - name: will not discard local changes
    given: echo mine >/srv/clones/a/file
    task: {git: {repo: /srv/origin, dest: /srv/clones/a, version: main}}
    expect: fails
  - name: does when forced
    task: {git: {repo: /srv/origin, dest: /srv/clones/a, version: main, force: true}}
    differs: {msg: check mode mentions the local changes too}
  - name: leaves a clone that is not to be updated
    task: {git: {repo: /srv/origin, dest: /srv/clones/a, version: side, update: false}}
    expect: nothing
  - name: clones a branch without its history
    task: {git: {repo: /srv/origin, dest: /srv/clones/shallow, version: main, depth: 1, single_branch: true}}
  - name: clones without working files
    task: {git: {repo: /srv/origin, dest: /srv/clones/bare, bare: true}}
