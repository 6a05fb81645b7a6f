# What includes, imports and apply hand down; omit gives way to the block's value.
- hosts: a
  gather_facts: false
  tasks:
    - ignore_errors: true
      environment: {FROM: block}
      block:
        - fail:
          ignore_errors: "{{ omit }}"
        - include_tasks:
            file: show.yml
            apply: {environment: {FROM: apply}, vars: {given: applied}}
        - import_tasks: show.yml
          check_mode: true
        - import_tasks: show.yml
          vars: {given: imported}
    - set_fact: {given: fact}
    - import_tasks: show.yml
      vars: {given: imported}
    - include_tasks: show.yml
      vars: {given: included}
