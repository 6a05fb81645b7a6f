# shellcheck shell=bash
# With the repositories gone, the embedded roles install rpms and their dependencies from a bundle.

# shellcheck source=lab/lib/modules.sh
. "$LAB_SOURCE/lib/modules.sh"

serve
python_nodes n1
serve_repositories n1
on n1 'mkdir -p /etc/dnf/vars /etc/yum.repos.d && echo 1 >/etc/dnf/vars/releasever'
on n1 "printf '[away]\nbaseurl=$LAB_FILES/away\nskip_if_unavailable=0\n' >/etc/yum.repos.d/away.repo"

mkdir -p "$LAB_STATE/site/inventory/group_vars"
cd "$LAB_STATE/site" || exit
cp "$LAB_STATE"/www/modules/{,other-}key.asc .
echo "n1 ansible_host=n1.$LAB_DOMAIN ansible_user=admin ansible_become=true" >inventory/hosts
cat >inventory/group_vars/all.yml <<END
key: key.asc
checks_unsigned: true
kube_required_programs: {suite: {dnf: lab-suite}, lab-app: {}}
kube_dnf_sources:
  - {url: $LAB_FILES/modules/rpm, keyring: "{{ key }}"}
  - {url: $LAB_FILES/modules/unsigned, keyring: key.asc, repo_gpgcheck: false, gpgcheck: "{{ checks_unsigned }}"}
# With no cluster in the inventory, nothing else would ask for these.
required_bundle_artifacts: "{{ kube_rpm_artifacts }}"
bundle_artifacts:
  unsigned: {rpms: [lab-unsigned], dnf: "{{ kube_dnf_sources }}"}
  broken: {rpms: [lab-broken], dnf: "{{ kube_dnf_sources }}"}
END
cat >roles.yml <<'END'
- hosts: n1
  gather_facts: false
  vars: {kube_self: {host: {missing: [suite]}}}
  roles: [muster_defaults, muster_features, muster_rpms]
END
cat >own.yml <<'END'
- hosts: n1
  gather_facts: false
  tasks:
    - bundle_rpms: {artifact: "{{ bundle_artifacts[which] }}"}
END

create() { muster bundle create -i inventory "$@" >"$LAB_OUTPUT" 2>&1; }
installed() { on n1 "rpm -qa --qf '%{name}-%{version}\n' 'lab-*' | sort | xargs"; }

! create -o rpms.tar -e key=other-key.asc || die "another key's repository was taken"
said 'no key in other-key.asc has signed its repomd.xml'
create -o lax.tar -e checks_unsigned=false
create -o rpms.tar
said 'lacks lab-nowhere, so the nodes must have them'
rm -r "$LAB_STATE/www/modules"

play 0 roles.yml --bundle rpms.tar --check
said ' changed=1 '
same "packages after a check" '' "$(installed)"
play 0 roles.yml --bundle rpms.tar
needed='lab-library-with-a-name-too-long-for-its-column-1.0 lab-suite-1.0 lab-tool-1.1'
same "packages" "$needed" "$(installed)"
play 0 roles.yml --bundle rpms.tar
changed_nothing

play 2 own.yml --bundle rpms.tar -e which=broken
said 'nothing provides lab-nowhere'
play 2 own.yml --bundle rpms.tar -e which=unsigned
said 'Failed to validate GPG signature'
same "packages after the refusals" "$needed" "$(installed)"
play 0 own.yml --bundle lax.tar -e which=unsigned
same "packages" "$needed lab-unsigned-1.0" "$(installed)"
