# For the nodes that upgrade.yml had no reason to drain.
- import_role: {name: muster_examine}

- import_tasks: main.yml

- name: Upgrade the runtime where that is left
  when: ansible_play_hosts | map('extract', hostvars, 'kube_work') is any
  vars: {kube_playbook: upgrade.yml, kube_disruption: drain, kube_cluster_work: [], kube_work_role: muster_runtime_upgrade}
  block:
    - import_role: {name: muster_maintenance, tasks_from: plan}
    - import_tasks: stage.yml
    - import_role: {name: muster_maintenance}
