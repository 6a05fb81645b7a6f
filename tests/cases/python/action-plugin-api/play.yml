# What action plugins do with their task, their variables and their node.
- hosts: a,b
  gather_facts: false
  vars:
    greeting: "hello {{ inventory_hostname }}"
    secret: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      35623330623135666332366139303862613035663236663836356432633732356531333433313130
      3837613937303838643931653632383932646262313464330a666434393036373132633338613763
      30376634343430366635363331636162343537313665333963396235393532383338643466656539
      3938303361626630660a343863633961653833613361666535306266323262643035316136346236
      6265
  roles: [kit]
  tasks:
    - {probe: {do: task, value: "{{ greeting }}"}, register: task, tags: one}
    - {probe: {do: template, value: "{{ '{{' }} 1 + 1 }}"}, register: template}
    - {command: "printf '%s' {{ '{{' }}6*7}}", register: from_node}
    - {probe: {do: rerender, value: "{{ from_node.stdout }}"}, register: rerender}
    - {probe: {do: module}, register: module, environment: {WORD: "{{ greeting }}"}}
    - {probe: {do: transfer}, register: transfer}
    - {probe: {do: command}, register: command, check_mode: true}
    - {probe: {do: facts}}
    - {probe: {do: refuse}, register: refused, ignore_errors: true}
    - {probe: {do: skip}, register: skipped}
    - {probe: {do: task, spare: 1}, register: spare, ignore_errors: true}
    - {probe: {do: task, value: "{{ item }}"}, loop: [1, 2], register: looped}
    - {once: {}, register: once}
    - {copy_plus: {src: secret.txt, dest: "{{ out }}/", mode: "0640"}, run_once: true}
    - {copy_plus: {content: "one\n", dest: "{{ out }}/{{ inventory_hostname }}.txt", mode: "0600"}}
    - copy_plus: {content: "two\n", dest: "{{ out }}/{{ inventory_hostname }}.txt"}
      check_mode: true
      diff: true
      register: predicted
    - copy:
        dest: "{{ out }}/{{ inventory_hostname }}.json"
        mode: "0644"
        content: "{{ report | to_nice_json }}\n"
      vars:
        report:
          in_role: "{{ in_role.found }}"
          task: "{{ task.seen }}"
          template: "{{ template.text }}"
          rerender: "{{ rerender.text }}"
          module: "{{ [module.stdout_lines, module.own, module.changed] }}"
          transfer: "{{ [transfer.back, transfer.folder is exists] }}"
          command: "{{ command.ran }}"
          facts: "{{ [learned, ansible_facts.learned] }}"
          refused: "{{ [refused.failed, 'not today' in refused.msg, refused.code] }}"
          skipped: "{{ skipped is skipped }}"
          spare: "{{ 'Invalid options for probe: spare' in spare.msg }}"
          looped: "{{ looped.results | map(attribute='seen.value') | map('int') }}"
          once: "{{ once.host | default('none') }}"
          predicted: "{{ [predicted.changed, predicted.diff[0].before, predicted.diff[0].after] }}"
