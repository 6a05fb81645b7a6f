# One version step, in order. upgrade.yml runs this once for each version on the way.
#
# Whatever disrupts a node happens in turns. A turn is a list of hosts that go together while all the
# others wait, and the plan lists the turns: [[w1, w2], [w3]] is w1 with w2, and then w3. Each host
# loops over the turns that it is in, which is one or none. muster runs an include once for all the
# hosts that have the same loop item, and finishes it before it starts the next. After a failure, no
# further turn begins.

- name: Look again, with everything staged
  tags: [always]
  vars:
    muster_phase: &saving "Check and back up before {{ kube_step.version }}"
    muster_step: Check the cluster again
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
  vars:
    muster_phase: *saving
    muster_step: &backup Save etcd, the nodes' files and CoreDNS

- name: Save CoreDNS, and make sure of the kube-dns Service
  import_role: {name: muster_dns}
  when: kube_plan.control_planes | length > 0
  tags: [dns]
  vars:
    muster_phase: *saving
    muster_step: *backup

# Each gets the new kubeadm, runs `kubeadm upgrade`, and must be steady before the next begins.
- name: Upgrade the control planes, one at a time
  include_role: {name: muster_kubeadm_upgrade, apply: {tags: [kubeadm]}}
  loop: "{{ kube_plan.turns.control_planes | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  tags: [kubeadm]
  vars:
    muster_phase: "Upgrade the control plane to {{ kube_step.version }}"
    muster_turn: &turn {nodes: "{{ kube_turn }}", of: "{{ kube_plan.touched }}"}

- name: Wait for the new CoreDNS, or put the old one back
  import_role: {name: muster_dns, tasks_from: guard}
  when: (kube_plan.control_planes + kube_plan.kubelets) | length > 0 and 'coredns' not in kube_plan.unused_addons
  tags: [dns]
  vars:
    muster_phase: Check DNS
    muster_step: Wait for CoreDNS

# Each is drained, gets the new kubelet and kubectl, restarts the kubelet, and is uncordoned once it
# is Ready and runs its DaemonSets.
- name: Upgrade their kubelets, now that every API server is new
  include_role: {name: muster_kubelet_upgrade, apply: {tags: [kubelet]}}
  loop: "{{ kube_plan.turns.kubelets | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  tags: [kubelet]
  vars:
    muster_phase: "Upgrade the kubelet to {{ kube_step.version }}"
    muster_turn: *turn

# Each batch goes through both of those roles: kubeadm, and then the drain and the kubelet.
- name: Upgrade the workers
  include_tasks: workers.yml
  loop: "{{ kube_plan.turns.workers | select('contains', inventory_hostname) | list }}"
  loop_control: {loop_var: kube_turn}
  tags: [kubeadm, kubelet]
  vars:
    muster_phase: "Upgrade the workers to {{ kube_step.version }}"
    muster_turn: *turn

- name: Stop if a node was lost in the last turn
  import_role: {name: muster_turn}
  tags: [kubeadm, kubelet]

- name: Verify the cluster, unless upgrade.yml is about to
  import_role: {name: muster_verify}
  vars:
    muster_phase: "Verify {{ kube_step.version }}"
    kube_verify_version: "{{ kube_step.version }}"
    kube_verify_network: true
  when: kube_step.version != kube_preflight.version
  tags: [verify]
