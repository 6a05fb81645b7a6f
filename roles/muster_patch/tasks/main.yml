- name: Check that the nodes have repositories to patch from
  assert:
    that: muster_bundle is not defined or 'packages' in kube_site_serves
    fail_msg: A bundle holds no updates of the system. Mirror them, and add `packages` to kube_site_serves.
    quiet: true
  run_once: true

- name: List the updates
  kube_system_updates:
    state: listed
    hold: "{{ kube_patch_hold }}"
  when: kube_has_joined
  register: kube_updates

- name: Note each node's work
  set_fact:
    kube_work: >-
      {{ (['update ' ~ packages[:12] | join(', ') ~ (' and %d more' % (packages | length - 12) if packages[12:] else '')] if packages else [])
      + (['reboot: ' ~ reason] if reason else ['reboot if that is needed'] if packages and kube_patch_reboot == 'if_needed' else []) }}
  vars:
    packages: "{{ kube_updates.packages | default([]) }}"
    reason: >-
      {{ {'always': 'kube_patch_reboot says so', 'never': ''}[kube_patch_reboot]
      | default(kube_updates.reboot_reason | default('', true)) if kube_has_joined else '' }}

- import_role: {name: muster_maintenance, tasks_from: plan}
  vars:
    kube_disruption: "{{ 'drain' if kube_patch_reboot == 'never' else 'reboot' }}"
