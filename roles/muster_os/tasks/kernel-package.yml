- name: Look for the kernel modules
  kube_kernel_modules:
    names: "{{ kube_kernel_modules }}"
  check_mode: true
  changed_when: false
  diff: false
  register: kube_modules

# Ubuntu's and Red Hat's cloud images keep some in a package, which must be the running kernel's.
- name: Install the kernel's extra modules
  when: kube_modules.missing | length > 0
  vars:
    usual_package: "{{ 'linux' if ansible_facts.pkg_mgr == 'apt' else 'kernel' }}-modules-extra-{{ kube_modules.kernel }}"
    modules_package: "{{ kube_kernel_modules_package | default(usual_package, true) }}"
    is_offline: "{{ muster_bundle is defined and 'packages' not in kube_site_serves }}"
  block:
    - name: Find the package manager
      setup:
        gather_subset: ["!all", "!min", pkg_mgr]

    - name: Install the package of the missing modules
      package:
        name: "{{ modules_package }}"
        update_cache: true
      register: kube_modules_installed
      ignore_errors: true
      when: not ansible_check_mode and not is_offline

    - name: Stop without the modules
      fail:
        msg: >-
          The kernel {{ kube_modules.kernel }} lacks {{ kube_modules.missing | join(', ') }}, and {{ modules_package }}
          cannot be installed{{ ' under --bundle' if is_offline else '' }}. Install its modules, boot a kernel that has
          them, or name their package in kube_kernel_modules_package.
      when: is_offline or kube_modules_installed is failed
