given: rm -rf /srv/replace; mkdir -p /srv/replace; printf '[a]\nx=1\n[b]\nx=2\ny=3\n[c]\nx=4\n' >/srv/replace/conf
state: show /srv/replace
cases:
  - name: replaces within a section
    task: {replace: {path: /srv/replace/conf, after: '\[b\]', before: '\[c\]', regexp: '^(\w)=(\d)$', replace: '\1: \2'}}
  - name: removes every match
    task: {replace: {path: /srv/replace/conf, regexp: '^x=.*\n', owner: admin}}
  - name: a section that is not there
    task: {replace: {path: /srv/replace/conf, after: nowhere, regexp: "y"}}
    expect: nothing
