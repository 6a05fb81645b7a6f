# With kube_only_look, it leaves kube_registries_due, and neither changes nor fails.
- name: Give containerd the registries' settings and the proxy
  kube_runtime_settings:
    registries: "{{ kube_registries }}"
    proxy: "{{ omit if kube_http_proxy is none else kube_http_proxy }}"
    no_proxy: "{{ ['localhost', '127.0.0.1', '::1'] + [kube_no_proxy] | flatten }}"
  check_mode: "{{ ansible_check_mode or kube_only_look | default(false) }}"
  no_log: true
  failed_when: false
  changed_when: not kube_only_look | default(false) and kube_registries_due.changes | default([]) | length > 0
  register: kube_registries_due

# no_log hides the whole result, but the task keeps passwords out of its message.
- name: Say why it failed
  fail:
    msg: "{{ kube_registries_due.msg }}"
  when: not kube_only_look | default(false) and kube_registries_due.msg is defined
