- set_fact:
    notes: "{{ notes | default([]) + [(addresses + ['/'] + others + ['/'] + labels + ['/'] + names) | join(' ')] }}"
