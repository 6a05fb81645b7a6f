- name: Install the updates
  kube_system_updates:
    state: installed
    hold: "{{ kube_patch_hold }}"
  register: kube_updated

- name: Reboot
  reboot:
    reboot_timeout: "{{ [kube_wait_seconds | int, 900] | max }}"
    msg: muster is rebooting this node after its updates
  when: kube_patch_reboot == 'always' or (kube_patch_reboot == 'if_needed' and kube_updated.reboot_reason)
  register: kube_rebooted

- name: Read the id of the new boot
  slurp:
    src: /proc/sys/kernel/random/boot_id
  when: kube_rebooted is changed
  register: kube_boot_file

- name: Note it, since the Node must report it
  set_fact:
    kube_booted: {boot_id: "{{ kube_boot_file.content | b64decode | trim }}"}
  when: kube_rebooted is changed

- name: Say that a reboot is left
  debug:
    msg: "{{ inventory_hostname }} needs a reboot: {{ kube_updated.reboot_reason }}."
  when: kube_patch_reboot == 'never' and kube_updated.reboot_reason
