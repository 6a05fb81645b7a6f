# After a reset: a machine that has left its cluster must not hold its virtual address or its key.
- name: Look for muster's own services
  find:
    paths: /etc/systemd/system
    patterns: [muster-backup.timer, muster-haproxy.service, muster-keepalived.service]
  register: kube_own_units

- name: Stop them
  systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: "{{ kube_own_units.files | default([]) | map(attribute='path') | map('basename') | sort(reverse=true) }}"

- name: Remove their files
  file:
    path: "{{ item }}"
    state: absent
  loop:
    - /etc/systemd/system/muster-backup.timer
    - /etc/systemd/system/muster-backup.service
    - /etc/systemd/system/muster-haproxy.service
    - /etc/systemd/system/muster-keepalived.service
    - /usr/local/libexec/muster-agent
    - /etc/haproxy/muster.cfg
    - /etc/keepalived/muster.conf
  when: kube_own_units.files | default([]) | length > 0

# An external etcd outlives the reset, and only that key opens its Secrets.
- name: Remove the audit policy and the encryption key, unless etcd is external
  file:
    path: /etc/kubernetes/muster
    state: absent
  when: kube_reset_plan.stacked | default(false)

- name: Forget any change that was cut off
  file:
    path: /var/lib/muster/unfinished-change
    state: absent
