- hosts: a
  gather_facts: false
  vars: {ansible_port: 2200, ansible_remote_tmp: /srv/staging}
  tasks:
    - copy:
        dest: "{{ out }}/settings"
        content: |
          {{ lookup('config', 'COLOR_OK') }} {{ query('config', 'DEFAULT_FORKS', 'COLOR_SKIP') }}
          {{ lookup('config', 'port', plugin_type='connection', plugin_name='ssh') }}
          {{ lookup('config', 'remote_tmp', plugin_type='shell', plugin_name='sh') }}
          {{ 'word' | hash('blake2s') }}
          {{ query('config', 'NO_SUCH_SETTING', on_missing='skip') }}
    - {debug: {msg: "{{ lookup('config', 'NO_SUCH_SETTING') }}"}, ignore_errors: true}
    - {debug: {msg: "{{ lookup('config', 'port', plugin_name='ssh') }}"}, ignore_errors: true}
