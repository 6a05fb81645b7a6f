state: locale -a; grep -v '^#' /etc/locale.gen || true
differs:
  "check:*": Ansible's check mode predicts no change
cases:
  - name: generates a locale
    task: {community.general.locale_gen: {name: de_CH}}
  - name: generates the one that is missing
    task: {community.general.locale_gen: {name: [de_CH, en_IE@euro]}}
  - name: removes one
    task: {community.general.locale_gen: {name: de_CH, state: absent}}
  - name: leaves the one that comes with the system
    task: {community.general.locale_gen: {name: C.UTF-8}}
    expect: nothing
  - name: no such locale
    task: {community.general.locale_gen: {name: xx_XX.UTF-8}}
    expect: fails
    differs: {output: a copy of the other fields, vars: another}
