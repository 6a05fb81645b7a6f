- name: Find the package manager
  setup:
    gather_subset: ["!all", "!min", pkg_mgr]

- name: Install the missing programs from the bundle's rpms
  bundle_rpms:
    artifact: "{{ kube_required_rpms }}"
    only: "{{ names.split() }}"
  vars:
    names: >-
      {% for program in kube_host.missing %} {{ kube_required_programs[program].dnf | default(program) }}{% endfor %}
  when: kube_takes_rpms
