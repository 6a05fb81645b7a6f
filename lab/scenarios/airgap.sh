# shellcheck shell=bash
# With no server left, install 1.33.4 from a bundle and upgrade to 1.34.3 from a differential one.

# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

serve 1.33.4 1.34.3
locked_registry registry 443 registry
serve_helm
serve_charts
push_chart
up --no-runtime cp1 w1
enter_site
trust=(--ca-file "$(credentials)/ca.crt")

log "The site has a hook that downloads a file, a replaced role, a patch, a chart and a manifest"
echo 'the site tool' >"$LAB_STATE/www/tool-$(lab_architecture)"
cat >inventory/group_vars/all/site.yml <<END
kube_architectures: [$(lab_architecture)]
kube_apt_sources: [{url: "$LAB_FILES/debian", suite: ./, trusted: true}]
# The lab's repository lacks what its base system has.
kube_required_programs: {conntrack: {}, ethtool: {}, iptables: {}, modprobe: {apt: kmod}, socat: {}}
helm_download_url: $LAB_FILES/helm
helm_version: $LAB_HELM
kube_hooks:
  before_run: [{role: site_tool}]
  before_drain: [{tasks: hooks/log.yml}]
  after_node_upgrade: [{tasks: hooks/log.yml}]
  after_run: [{tasks: hooks/log.yml}]
kube_kubelet_args: {node-labels: site=lab}
kubeadm_patches:
  - {target: kube-scheduler, patch: {metadata: {annotations: {site: patched}}}}
kube_addons:
  - {name: facts, manifest: facts.yaml.j2, namespace: site}
  - name: hello
    chart: hello
    repo: "{{ '$LAB_FILES/charts' if kube_version == '1.33.4' else 'oci://$LAB_REGISTRY/charts' }}"
    version: "{{ '1.0.0' if kube_version == '1.33.4' else '2.0.0' }}"
    namespace: site
    values: {image: "$LAB_REGISTRY/toolbox:1", greeting: offline}
END
echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: facts}, data: {version: "{{ kube_version }}"}}' >facts.yaml.j2
mkdir -p hooks roles/site_tool/{defaults,tasks}
echo '- lineinfile: {path: /root/hooks, create: true, line: "{{ kube_hook }} {{ kube_version }}"}' >hooks/log.yml
cat >roles/site_tool/defaults/main.yml <<END
site_tool_bundle_artifacts:
  tool:
    url: $LAB_FILES/tool-{{ kube_architecture }}
    checksum: sha256:$(sha256sum <"$LAB_STATE/www/tool-$(lab_architecture)" | head -c 64)
END
echo '- get_url: {url: "{{ site_tool_bundle_artifacts.tool.url }}", dest: /root/tool}' >roles/site_tool/tasks/main.yml
muster init . --role muster_kubelet
sed -i 's/^Description=kubelet$/& of the site/' roles/muster_kubelet/templates/kubelet.service.j2

log "The registry wants its authority and a login"
old=(-e kube_version=1.33.4)
ssh-keygen -q -t ed25519 -N '' -f release
bundle 1 create -o install.tar "${old[@]}"
said 'CERTIFICATE_VERIFY_FAILED.*--ca-file'
bundle 1 create -o install.tar "${old[@]}" "${trust[@]}"
said "$LAB_REGISTRY has no such image, or wants a login"
docker_login "$LAB_REGISTRY"
bundle 0 create -o install.tar "${old[@]}" "${trust[@]}" --sign release
never_said "${LAB_LOGIN#*:}"

go_inside() {
    log "Across the gap: no file server, no registry, no cache"
    stop_cgroup "$(lab_cgroup)/files"
    stop_cgroup "$(lab_cgroup)/registry"
    rm -r "$LAB_STATE"/home/.{cache,docker}
}
go_inside
export MUSTER_BUNDLE_SIGNER=$PWD/release.pub
bundle 0 verify install.tar

log "A bundle for another version is refused with all that it lacks"
leaves_alone 'cp1 w1' play 2 install.yml --bundle install.tar
said 'v1.34.3/bin/linux/[a-z0-9]*/kubelet is not in' 'v1.34.3/bin/linux/[a-z0-9]*/kubectl is not in' 'hello 2.0.0 is not in'
holds "no hook has run" on cp1 test ! -e /root/tool

log "The installation"
play 0 install.yml --bundle install.tar "${old[@]}"
check_version 1.33.4
check_pods_and_dns
hello() { kc exec daemonset/web -- wget -q -T 3 -O- http://hello.site.svc.cluster.local/; }
scheduler_patch() { kc -n kube-system get pod kube-scheduler-cp1 -o 'jsonpath={.metadata.annotations.site}'; }
same "the chart's answer" '1.0.0 offline' "$(hello)"
same "the hook's download" 'the site tool' "$(on w1 cat /root/tool)"
same "the replaced role's unit" 'kubelet of the site' "$(on w1 systemctl show -P Description kubelet)"
same "the patch" patched "$(scheduler_patch)"
same "labelled nodes" 'cp1 w1' "$(kc get nodes -l site=lab -o 'jsonpath={.items[*].metadata.name}')"
same "unpinned images" '' "$(on w1 ctr -n k8s.io images ls | grep "^$LAB_REGISTRY" | grep -v pinned=pinned || true)"
same "the worker's images" 'coredns kube-proxy pause toolbox' \
    "$(on w1 ctr -n k8s.io images ls -q | sed -n "s,^$LAB_REGISTRY/\([^:]*\):.*,\1,p" | sort | xargs)"
leaves_alone 'cp1 w1' play 0 install.yml --bundle install.tar "${old[@]}"
changed_nothing

log "The cluster's state goes out, and a differential bundle comes in"
play 0 preflight.yml -e kube_state_file=state.json
serve_files
locked_registry registry 443 registry
docker_login "$LAB_REGISTRY"
bundle 0 create -o upgrade.tar "${trust[@]}" --base install.tar --state state.json --sign release
bundle 0 list upgrade.tar
said 'containerd-.*needs a base' 'kube-apiserver:v1.34.3 \([a-z0-9]*\)$'
go_inside

log "Without its base, the differential bundle lacks helm, but not the images that the nodes have"
mv install.tar elsewhere.tar
leaves_alone 'cp1 w1' play 2 upgrade.yml --bundle upgrade.tar
said 'helm-v.* is in the base install.tar'
never_said 'toolbox.* is in the base'
mv elsewhere.tar install.tar

log "The upgrade"
play 0 upgrade.yml --bundle upgrade.tar
check_version 1.34.3
check_pods_and_dns
same "the chart's answer" '2.0.0 offline' "$(hello)"
same "the manifest" 1.34.3 "$(kc -n site get configmap facts -o 'jsonpath={.data.version}')"
same "the patch" patched "$(scheduler_patch)"
same "the hooks" 'after_run 1.33.4 before_drain 1.34.3 after_node_upgrade 1.34.3 after_run 1.34.3' \
    "$(on w1 cat /root/hooks | xargs)"

log "skopeo reads the bundle, and what push wrote to the site's registry"
locked_registry site-registry 5000 site-registry
docker_login "$LAB_REGISTRY:5000"
bundle 0 push upgrade.tar "$LAB_REGISTRY:5000/site" "${trust[@]}"
skopeo copy --insecure-policy --src-tls-verify=false --src-creds "$LAB_LOGIN" \
    "docker://$LAB_REGISTRY:5000/site/pause:3.10.1" dir:/srv/pause
skopeo inspect --raw "oci-archive:/srv/site/upgrade.tar:$LAB_REGISTRY/pause:3.10.1" >"$LAB_STATE/bundled.json"
holds "the pushed manifest is the bundle's" cmp "$LAB_STATE/bundled.json" "$LAB_STATE/pause/manifest.json"
