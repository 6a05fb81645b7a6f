# shellcheck shell=bash
# Registries and a proxy; then containerd goes from 1.7 to 2 while a replicated Service answers.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

runtimes() { kc get nodes -o 'jsonpath={.items[*].status.nodeInfo.containerRuntimeVersion}' | sed 's#containerd://##g; s/\.[0-9]*[^ .]*\( \|$\)/\1/g'; }
has_runtimes() { [ "$(runtimes)" = "$1" ]; }
# pulls NODE IMAGE
pulls() {
    local spec="{\"spec\": {\"nodeName\": \"$1\"}}"
    kc run puller --image "$2" --image-pull-policy Always --restart Never --overrides "$spec" -- -c true
    kc wait pod/puller '--for=jsonpath={.status.phase}=Succeeded' --timeout=120s
    kc delete pod puller
}
registries() {
    settings <<END
containerd_cri_settings:
  disable_cgroup: true
  disable_apparmor: true
  restrict_oom_score_adj: true
  max_concurrent_downloads: 2
  containerd: {runtimes: {runc: {options: {BinaryName: /usr/local/sbin/runc-shim}}}}
kube_registries:
  $LAB_REGISTRY: {ca: &ca "{{ lookup('file', '$(credentials)/ca.crt') }}"}
$(cat)
END
}

serve 1.33.4
serve_suite forky
locked_registry locked 5000 registry
up --no-runtime cp1 w1
up w2
up --packages tinyproxy n1
for node in cp1 w1 w2; do
    on "$node" install /dev/stdin /usr/local/sbin/runc-shim <"$LAB_SOURCE/files/runc-shim"
    on "$node" 'cat >/etc/ssl/certs/ca-certificates.crt' <"$(base_root trixie)/etc/ssl/certs/ca-certificates.crt"
done
on n1 "echo '$LAB_NET.1 far.example' >>/etc/hosts && echo 'Allow $LAB_NET.0/24' >>/etc/tinyproxy/tinyproxy.conf && systemctl restart tinyproxy"
enter_site
machines cp1 'w1 w2'

log "The nodes trust the registry only by kube_registries. w2 has Debian's containerd"
registries </dev/null
play 0 install.yml
open_shop

log "A live cluster gets a mirror with a login, and a proxy"
registries <<END
  upstream.example: {mirrors: ["https://$LAB_REGISTRY:5000"]}
  $LAB_REGISTRY:5000: {ca: *ca, username: ${LAB_LOGIN%:*}, password: ${LAB_LOGIN#*:}}
  far.example: {insecure: true}
kube_http_proxy: http://n1.$LAB_DOMAIN:8888
kube_no_proxy: [.$LAB_DOMAIN]
END
play 0 reconfigure.yml -vvv
never_said "${LAB_LOGIN#*:}"
holds "a pod's image comes from the mirror" pulls w1 upstream.example/toolbox:1
holds "another's through the proxy, which alone knows that name" pulls w2 far.example/toolbox:1
leaves_alone 'cp1 w1 w2' play 0 reconfigure.yml
changed_nothing

log "install.yml names the playbook for a new version; that one refuses a setting which containerd 2 drops"
runtime_settings forky >inventory/group_vars/all/z.yml
version=$(sed -n 's/^containerd_version: //p' inventory/group_vars/all/z.yml)
play 0 install.yml --tags differences
said "run upgrade-runtime.yml for: containerd: 1.7.24 -> $version"
leaves_alone 'cp1 w1 w2' play 2 upgrade-runtime.yml
said 'runtime-setting-removed.*disable_cgroup'
echo 'kube_waive: [runtime-setting-removed]' >>inventory/group_vars/all/z.yml
leaves_alone 'cp1 w1 w2' play 0 upgrade-runtime.yml --check

log "A runtime that cannot start a pod is put back"
mkdir "$LAB_STATE/www/forky/runc/v9.9.9"
printf '#!/bin/sh\necho runc version 9.9.9\nexit 1\n' >"$LAB_STATE/www/forky/runc/v9.9.9/runc.$(lab_architecture)"
(cd "$LAB_STATE/www/forky/runc/v9.9.9" && sha256sum runc.* >../sum && mv ../sum runc.sha256sum)
play 2 upgrade-runtime.yml --limit w1 -e runc_version=9.9.9
said 'cannot start a pod' 'put the node back as it was, and it works again' 'w1 has stopped, and it stays cordoned'
holds "w1 has its old containerd" on w1 'containerd --version | grep -q " 1.7"'

log "upgrade-runtime.yml does two nodes from a bundle"
bundle 0 create -i inventory -o runtime.tar --ca-file "$(credentials)/ca.crt"
mv "$LAB_STATE/www/forky" "$LAB_STATE/www/gone"
play 0 upgrade-runtime.yml --bundle runtime.tar --limit kube_node
mv "$LAB_STATE/www/gone" "$LAB_STATE/www/forky"
retry 60 has_runtimes "1.7 ${version%.*} ${version%.*}"
holds "the package's own program is as it was" on w2 'dpkg --verify containerd | grep -v /etc/ | grep -v /usr/share | wc -l | grep -qx 0'
holds "containerd 2 has the site's setting" on w1 "containerd config dump 2>/dev/null | grep -q 'max_concurrent_downloads = 2'"
holds "and the mirror, with its login" pulls w1 upstream.example/toolbox:1
shop_stayed_open 200

log "upgrade.yml does the last, only when it is asked to"
leaves_alone cp1 play 0 upgrade.yml --skip-tags verify
said 'run upgrade-runtime.yml for'
play 0 upgrade.yml -e kube_upgrade_runtime=true
retry 60 has_runtimes "${version%.*} ${version%.*} ${version%.*}"
same "cordoned nodes" '' "$(cordoned_nodes)"
leaves_alone 'cp1 w1 w2' play 0 upgrade-runtime.yml
changed_nothing
