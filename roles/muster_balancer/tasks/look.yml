- import_tasks: servers.yml

- name: Read the configuration that the API's load balancer runs with
  command: cat /run/muster-haproxy/loaded {{ '/run/muster-keepalived/loaded' if kube_virtual_address else '' }}
  check_mode: false
  changed_when: false
  failed_when: false
  when: kube_runs_balancer and kube_self.host is defined
  register: kube_balancer_loaded

- name: Note whether that is the inventory's
  set_fact:
    kube_balancer_due: "{{ [] if is_current else ['load balancer: serve ' ~ kube_balanced_endpoint ~ ' from ' ~ kube_api_servers | join(', ')] }}"
  vars:
    is_current: >-
      {{ kube_balancer_loaded is skipped or (kube_balancer_loaded.rc == 0
      and kube_balancer_loaded.stdout.startswith(lookup('template', 'haproxy.cfg.j2') | trim)
      and (not kube_virtual_address or kube_virtual_address in kube_balancer_loaded.stdout.split())) }}
