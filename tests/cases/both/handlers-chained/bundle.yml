- raw: echo "bundle" >> {{ out }}/{{ inventory_hostname }}
  notify: later
