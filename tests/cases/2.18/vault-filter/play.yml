- hosts: a
  gather_facts: false
  tasks:
    - copy:
        dest: "{{ out }}/vaults"
        content: |
          salted: {{ 'word' | vault('key', salt=12) }}
          {{ {'token': 'word' | vault('key', salt='s', wrap_object=true)} | to_nice_yaml }}
          {{ ['word' | vault('key', salt='s', wrap_object=true)] | to_json }}
          {{ 'word' | vault('key', wrap_object=true) | unvault('key') }}
    - {debug: {msg: "{{ 'word' | vault('key', salt='') }}"}, ignore_errors: true}
