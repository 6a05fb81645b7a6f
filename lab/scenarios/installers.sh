# shellcheck shell=bash
# The deb, the rpm and the wheel in LAB_DIST, each on a clean node, which then manages another.

# shellcheck source=lab/lib/ansible.sh
. "$LAB_SOURCE/lib/ansible.sh"

: "${LAB_DIST:?set LAB_DIST to the folder that scripts/release wrote}"
wheels=$(wheels_for_nodes ansible-core==2.18.19)/wheels

up --no-runtime n1 n4
up --no-runtime --packages rpm n2
up --no-runtime --packages python3-venv n3
for node in n1 n2 n3; do
    tar -c -C "$LAB_DIST" . -C "$wheels" . -C "$LAB_CHECKOUT" examples -C "$LAB_STATE/home" .ssh/{id_ed25519,known_hosts} |
        on "$node" tar -x --no-same-owner --no-overwrite-dir
done
on n1 'apt-get -qq install ./muster_*.deb'
on n2 'rpm --install muster-*.rpm'
# As pipx leaves it: ansible-core's programs are not on PATH.
on n3 'python3 -m venv /opt/muster && /opt/muster/bin/pip install --quiet --no-index --find-links . "muster-run[ansible]"'
on n3 ln -s /opt/muster/bin/muster /usr/local/bin

released=$(tar -xOf "$LAB_DIST"/muster-*-linux.tar.gz --wildcards '*-linux/muster' | sha256sum)
for node in n1 n2 n3; do
    # shellcheck disable=SC2016
    same "$node's program" "$released" "$(on "$node" 'sha256sum <"$(command -v muster)"')"
    on "$node" muster run examples/hello/play.yml -i examples/hello/inventory
    holds "$node has the upgrade" grep -qi drain <<<"$(on "$node" muster run upgrade.yml -i "n4.$LAB_DOMAIN," --list-tasks)"
    on "$node" muster exec all -i "n4.$LAB_DOMAIN," -u admin -b -a "'touch /srv/from-$node'"
done
same "who reached n4" 'from-n1 from-n2 from-n3' "$(on n4 ls /srv | xargs)"

on n3 'mkdir filter_plugins && cat >filter_plugins/own.py' <<'END'
from ansible.release import __version__

class FilterModule:
    def filters(self):
        return {"core": lambda text: text + __version__}
END
echo "- {hosts: localhost, tasks: [assert: {that: \"'v' | core == 'v2.18.19'\"}]}" | on n3 'cat >play.yml'
holds "the extra's ansible-core runs a plugin" on n3 muster run play.yml

on n1 dpkg --purge muster
on n2 rpm --erase muster
for node in n1 n2; do same "what is left on $node" '' "$(on "$node" 'find /usr -name "*muster*"')"; done
