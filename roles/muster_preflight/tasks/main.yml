- import_role: {name: muster_inspect, tasks_from: inventory}

- import_role: {name: muster_examine}
  vars: {muster_step: &checking Examine the nodes and plan the upgrade}

- import_role: {name: muster_settings}
  when: kube_self.host is defined
  vars: {muster_step: *checking}

- import_role: {name: muster_judge}
  vars: {muster_step: *checking}

- import_tasks: keep.yml
