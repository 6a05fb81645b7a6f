- hosts: a
  gather_facts: false
  vars: {text: "{{ lookup('file', 'text.txt') }}"}
  tasks:
    - copy:
        dest: "{{ out }}/links"
        content: |
          {{ text | urlize }}
          {{ text | urlize(14, true, target='_blank', rel='me external', extra_schemes=['tel:', 'ftp://']) }}
          {{ 12 | urlize }} {{ '<b>' | safe | urlize }}
    - {debug: {msg: "{{ text | urlize(extra_schemes=['tel']) }}"}, ignore_errors: true}
