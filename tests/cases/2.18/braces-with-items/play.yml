- hosts: a
  gather_facts: false
  vars: {release: 7, braces: "{{ '{{' }} release }}"}
  tasks:
    - set_fact: {with_item: "{{ item }} {{ braces }}", without_item: "v {{ braces }}"}
      with_items: [v]
    - set_fact: {with_number: "{{ item }} {{ braces }}"}
      with_items: [1]
    - set_fact: {"{{ pair.key }}": "{{ pair.value }} {{ braces }}"}
      with_dict: {with_pair: v}
      loop_control: {loop_var: pair}
    - set_fact: {in_loop: "{{ item }} {{ braces }}"}
      loop: [v]
    - copy:
        dest: "{{ out }}/stored"
        content: "{{ [with_item, without_item, with_number, with_pair, in_loop] | join('\n') }}\n"
