- name: Say what happens next
  debug:
    msg: "{{ kube_hook }} on {{ inventory_hostname }}"

# - name: Install the tool
#   get_url:
#     url: "{{ site_notify_bundle_artifacts.tool.url }}"
#     checksum: "{{ site_notify_bundle_artifacts.tool.checksum }}"
#     dest: /usr/local/bin/tool
#     mode: "0755"
