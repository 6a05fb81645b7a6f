- name: Write the administrator's kubeconfig on the controller
  kube_kubeconfig:
    dest: "{{ kube_kubeconfig_file | expanduser | realpath }}"
    server: "{{ kube_kubeconfig_server | default(omit, true) }}"
    # Each control plane at the address that it advertises, and then where SSH reaches it.
    fallbacks: "{{ addresses.split() }}"
    best_effort: "{{ kube_kubeconfig_is_optional | default(false) }}"
  vars:
    addresses: >-
      {% for host in kube_hosts + kube_others if host.name in groups.kube_control_plane %}
      {% set reached = hostvars[host.name].ansible_host | default(host.name) %}
      {{ host.api_address | default(host.address, true) | default('', true) }}
      {{ '[' ~ reached ~ ']' if ':' in reached else reached }}:{{ (host.api_address | default('6443', true)).split(':')[-1] }}
      {% endfor %}
    joined: >-
      {{ [] if ansible_check_mode else groups.kube_control_plane | map('extract', hostvars)
      | selectattr('kube_new_api', 'defined') | map(attribute='inventory_hostname') | list }}
  # Each admin.conf has its own certificate, so take the one that the next run will take.
  delegate_to: "{{ groups.kube_control_plane | select('in', joined + [kube_admin]) | first }}"
  run_once: true
  register: kube_kubeconfig

- name: Say how to use it
  debug:
    msg: "export KUBECONFIG={{ kube_kubeconfig.dest | quote }}   # {{ kube_kubeconfig.server }}"
  run_once: true
  when: kube_kubeconfig.dest is defined
  vars: {muster_summary: {To use kubectl: "export KUBECONFIG={{ kube_kubeconfig.dest | quote }}"}}
