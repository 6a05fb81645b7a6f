- import_role: {name: muster_inspect, tasks_from: inventory}

- import_role: {name: muster_examine}

- import_role: {name: muster_settings}
  when: kube_self.host is defined

- import_role: {name: muster_judge}

- import_tasks: keep.yml
