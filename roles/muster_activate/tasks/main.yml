- name: Put into use the new {{ kube_programs | join(' and ') }}
  kube_activate:
    src: "{{ kube_artifacts[item].staged }}"
    dest: "{{ kube_paths[item] }}"
    version: "{{ kube_plan.version }}"
    keep_in: "{{ kube_release_dir | dirname }}"
  loop: "{{ kube_programs | select('in', kube_lacking) | list }}"
  register: kube_activated

- name: Install those that come as packages
  kube_package:
    path: "{{ kube_paths[item] }}"
    version: "{{ kube_plan.version }}"
    folders: "{{ kube_release_dir | dirname }}"
    state: installed
  loop: "{{ kube_programs | select('in', kube_packages) | list }}"
  register: kube_installed
