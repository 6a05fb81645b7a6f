- name: List etcd's members, which must all be healthy
  kube_wait_etcd:
    wait: "{{ kube_settle_seconds }}"
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_etcd

- name: Compare each etcd service with kube_etcd_version
  kube_etcd_service:
    version: "{{ kube_etcd_release }}"
    src: "{{ kube_etcd_programs }}"
    members: "{{ kube_etcd.members | map(attribute='name') | list }}"
    waive: "{{ kube_waive }}"
  check_mode: true
  changed_when: false
  when: kube_etcd_version is truthy
  register: kube_etcd_due

- name: Check that each member which is behind is a service on a host of this run
  assert:
    that: unfound | length == 0
    fail_msg: >-
      No host of this run has {{ unfound | join(', ') }} as a service. Put the machines of an external etcd in the
      group `etcd`. A stacked etcd goes with upgrade.yml, so leave kube_etcd_version unset for that.
    quiet: true
  vars:
    found: "{{ ansible_play_hosts | map('extract', hostvars, 'kube_etcd_due') | map(attribute='member', default='') | list }}"
    unfound: "{{ kube_etcd.members | rejectattr('version', 'eq', kube_etcd_release[1:]) | map(attribute='name') | difference(found) }}"
  run_once: true
  when: kube_etcd_version is truthy

- name: See which members have space to give back
  kube_defragment_etcd:
  check_mode: true
  changed_when: false
  delegate_to: "{{ kube_admin }}"
  run_once: true
  register: kube_defragment_due

- name: Note the work
  set_fact:
    kube_etcd_work: "{{ ['take a backup'] + lines if lines else [] }}"
  vars:
    upgrades: >-
      {% for host in ansible_play_hosts %}{% for change in hostvars[host].kube_etcd_due.changes | default([]) %}{{ host }}: {{ change }};{% endfor %}{% endfor %}
    lines: "{{ upgrades.split(';') | select | list + kube_defragment_due.changes }}"
  run_once: true

- name: Show the members and the plan
  debug:
    msg: "{{ muster_plan }}"
  vars:
    muster_plan: "{{ members.split(';') + kube_etcd_work | default(['Nothing to do.'], true) }}"
    members: "{% for member in kube_etcd.members %}{{ member.name }}: {{ member.version }}, {{ member.size }};{% endfor %}"
  run_once: true

- name: Ask
  kube_confirm:
    question: Go ahead with this plan?
    unattended: true
  when: kube_etcd_work | length > 0 and not kube_assume_yes | bool
