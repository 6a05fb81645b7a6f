- hosts: a
  gather_facts: false
  vars: {python: "{{ playbook_dir }}/env/bin/python", wheel: marker-1-py3-none-any.whl}
  tasks:
    - command: python3 -m venv --without-pip --system-site-packages env
    - command: python3 -m zipfile -c {{ wheel }} marker-1.dist-info
    - pip:
        name: "{{ playbook_dir }}/{{ wheel }}"
        # Any other Python refuses, and so stays as it is.
        extra_args: --require-virtualenv --no-index --disable-pip-version-check
      vars: {ansible_python_interpreter: "{{ python }}"}
    - shell: basename env/lib/*/site-packages/marker* >{{ out }}/installed
