# shellcheck shell=bash
# Real Ansible, for the scenarios that compare muster with it.

# ansible_environment [REQUIREMENT...]: print a virtual environment with ansible-core 2.18, its
# collections and these further packages. LAB_ANSIBLE names one to use instead.
# shellcheck disable=SC2120
ansible_environment() {
    if [ -n "${LAB_ANSIBLE:-}" ]; then
        echo "$LAB_ANSIBLE"
    else
        cached ansible '' build_ansible 'ansible==11.*' "$@"
    fi
}

# wheels_for_nodes REQUIREMENT...: print a folder whose wheels/ has these for a node's Python.
wheels_for_nodes() {
    # shellcheck disable=SC2119
    cached wheels '' download_wheels "$(ansible_environment)" "$@"
}

download_wheels() {
    "$2/bin/python" -m pip download --quiet --only-binary :all: --python-version 3.13 --dest "$1/wheels" "${@:3}"
}

build_ansible() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --no-compile "${@:2}"
    # The cache renames this folder, and the programs name it in their first line.
    sed -i '1s/\.partial\//\//' "$1"/bin/ansible*
}
