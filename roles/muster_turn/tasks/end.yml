- name: End the node's turn
  set_fact: {kube_in_turn: false}

- import_tasks: main.yml
