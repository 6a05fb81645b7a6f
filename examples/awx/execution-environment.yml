# An image in which AWX's jobs run under muster. Put muster's wheel beside this file, and run:
#   ansible-builder build --tag muster-ee
version: 3

images:
  base_image:
    name: quay.io/centos/centos:stream10

dependencies:
  # For ansible-runner's callback, and for the modules and plugins with no native version.
  ansible_core: {package_pip: ansible-core==2.18.19}
  ansible_runner: {package_pip: ansible-runner==2.4.3}
  system:
    - openssh-clients [platform:rpm]

additional_build_files:
  - {src: muster_run-*.whl, dest: muster}

additional_build_steps:
  append_final:
    - COPY _build/muster /tmp/muster
    - RUN $PYCMD -m pip install --no-cache-dir /tmp/muster/*.whl && rm -r /tmp/muster
    - RUN ln -sf "$(command -v muster)" "$(command -v ansible-playbook)"
