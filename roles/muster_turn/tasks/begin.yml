- name: Begin the node's turn
  set_fact: {kube_in_turn: true}
