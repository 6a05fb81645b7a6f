# How every playbook of maintenance begins.
- import_role: {name: muster_inspect, tasks_from: inventory}

- name: Put back any change that was cut off
  kube_undo_unfinished:
  ignore_unreachable: true

- import_role: {name: muster_examine}
  vars: {muster_step: Examine the nodes}

- import_role: {name: muster_settings}
  vars: {kube_settings_used: [upgrade, site]}
  when: kube_self.host is defined

- import_role: {name: muster_feature_settings}
  when: kube_self.host is defined
