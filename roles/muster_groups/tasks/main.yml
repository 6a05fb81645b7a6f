# A kubespray inventory keeps its settings in group_vars/k8s_cluster, and leaves the group to the playbook.
- name: Put the nodes in k8s_cluster
  group_by:
    key: k8s_cluster
  changed_when: false
  when: "'k8s_cluster' not in group_names"
  tags: [always]
