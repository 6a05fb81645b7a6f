# One version. Hosts that include a role with the same item take their turn together, and each turn
# ends before the next begins.
- name: Look again, with everything staged
  tags: [always]
  block:
    - import_role: {name: muster_examine}
    - import_role: {name: muster_judge}
      vars:
        kube_judged_version: "{{ kube_step.version }}"
        kube_repairs_ahead: "{{ kube_dns_repairs }}"

- name: Save the state before {{ kube_step.version }}
  include_role: {name: muster_backup, apply: {tags: [backup, kubeadm, kubelet]}}
  when: inventory_hostname in kube_plan.touched
  tags: [backup, kubeadm, kubelet]

- import_role: {name: muster_dns}
  when: kube_plan.control_planes | length > 0
  tags: [dns]

- name: Upgrade the control planes, one at a time
  include_role: {name: muster_kubeadm_upgrade, apply: {tags: [kubeadm]}}
  loop: "{{ kube_plan.control_planes | select('eq', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  tags: [kubeadm]

- import_role: {name: muster_dns, tasks_from: guard}
  when: (kube_plan.control_planes + kube_plan.kubelets) | length > 0 and 'coredns' not in kube_plan.unused_addons
  tags: [dns]

- name: Upgrade their kubelets, now that every API server is new
  include_role: {name: muster_kubelet_upgrade, apply: {tags: [kubelet]}}
  loop: "{{ [[inventory_hostname]] if inventory_hostname in kube_plan.kubelets else [] }}"
  loop_control: {loop_var: kube_turn}
  tags: [kubelet]

- name: Upgrade the workers
  include_tasks: workers.yml
  loop: "{{ kube_plan.workers | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  tags: [kubeadm, kubelet]

- import_role: {name: muster_turn}
  tags: [kubeadm, kubelet]

- import_role: {name: muster_verify}
  vars:
    kube_verify_version: "{{ kube_step.version }}"
    kube_verify_network: true
  when: kube_step.version != kube_preflight.version
  tags: [verify]
