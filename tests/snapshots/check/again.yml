- include_tasks: again.yml
  when: false
