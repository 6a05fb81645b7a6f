- raw: echo "step {{ item }}" >> {{ out }}/{{ inventory_hostname }}
  notify: note
