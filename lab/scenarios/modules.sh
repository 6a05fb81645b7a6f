# shellcheck shell=bash
# Each module's cases, under muster and under ansible-core on a twin node. Arguments choose the files.

# shellcheck source=lab/lib/ansible.sh
. "$LAB_SOURCE/lib/ansible.sh"
# shellcheck source=lab/lib/modules.sh
. "$LAB_SOURCE/lib/modules.sh"

# shellcheck disable=SC2119
ansible=$(ansible_environment)

serve
bare_nodes n1
python_nodes n2 n3
holds "muster's node has no Python" on n1 '! ls /usr/bin/python* 2>/dev/null'
serve_repositories n3

hub "$ansible/bin/python" -B "$LAB_SOURCE/modules/compare.py" --muster "$MUSTER" --suite "$LAB_SUITE" \
    --ansible "$ansible/bin/ansible-playbook" --work "$LAB_STATE/logs/modules" "$@"
