- name: Install the programs that Kubernetes runs
  when: kube_host.missing | length > 0
  block:
    - name: Find the package manager
      setup:
        gather_subset: ["!all", "!min", pkg_mgr]

    - name: Install the missing packages
      package:
        name: "{{ kube_packages.split() }}"
        update_cache: true
      vars:
        kube_packages: >-
          {% for program in kube_host.missing %}
          {{ kube_required_programs[program][ansible_facts.pkg_mgr] | default(program) }}
          {% endfor %}

- name: Load the kernel modules
  kube_kernel_modules:
    names: "{{ kube_kernel_modules }}"

- name: Set the kernel parameters
  kube_sysctl:
    required: "{{ kube_sysctl_required }}"
    optional: "{{ kube_sysctl_optional }}"

- name: Turn swap off
  kube_swap_off:
  when: kube_disable_swap | bool
