- name: Install the programs that Kubernetes runs
  when: kube_host.missing | length > 0
  vars:
    kube_packages: >-
      {% for program in kube_host.missing %}
      {{ kube_required_programs[program][ansible_facts.pkg_mgr] | default(program) }}
      {% endfor %}
  block:
    - name: Find the package manager
      setup:
        gather_subset: ["!all", "!min", pkg_mgr]

    - name: Install the missing packages
      package:
        name: "{{ kube_packages.split() }}"
        update_cache: true
      when: not ansible_check_mode and not kube_needs_packages

    - name: Install them from the bundle
      bundle_debs:
        artifact: "{{ kube_required_debs }}"
        only: "{{ kube_packages.split() }}"
      when:
        - not ansible_check_mode and kube_needs_packages and kube_apt_sources | length > 0
        - not kube_takes_rpms | default(false)

    - name: Install the bundle's package files
      package: "{{ {'deb': urls | join(newline)} if ansible_facts.pkg_mgr == 'apt' else {'name': urls, 'disablerepo': '*'} }}"
      vars:
        newline: "\n"
        urls: "{{ kube_package_files | map(attribute='url') | list }}"
      when: not ansible_check_mode and kube_needs_packages and kube_package_files | length > 0

    # A new machine may have no package lists, and check mode may not fetch them.
    - name: Name the packages that would be installed
      debug:
        msg: "{{ kube_packages.split() }}"
      changed_when: true
      when: ansible_check_mode

- import_tasks: kernel-package.yml

- name: Load the kernel modules
  kube_kernel_modules:
    names: "{{ kube_kernel_modules }}"

- name: Set the kernel parameters
  kube_sysctl:
    required: "{{ (ipv6_forwarding if ':' in kube_subnets else {}) | combine(kube_sysctl_required) }}"
    optional: "{{ kube_sysctl_optional }}"
  vars:
    ipv6_forwarding: {net.ipv6.conf.all.forwarding: 1}
    kube_subnets: "{{ kube_pod_subnets | join }}{{ kube_configuration.networking.serviceSubnet | default('') }}"

- name: Turn swap off
  kube_swap_off:
  when: kube_disable_swap | bool

- import_role: {name: muster_firewall}
