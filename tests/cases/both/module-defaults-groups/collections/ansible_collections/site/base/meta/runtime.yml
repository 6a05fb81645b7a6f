action_groups:
  writers:
    - metadata: {extend_group: [editors, site.absent.others]}
    - ansible.builtin.copy
  editors:
    - metadata: {extend_group: writers}
    - ansible.builtin.lineinfile
