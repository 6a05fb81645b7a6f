# shellcheck shell=bash
# kubernetes.core's action plugins against a cluster, from the controller and over SSH with sudo.

# shellcheck source=lab/lib/ansible.sh
. "$LAB_SOURCE/lib/ansible.sh"
# shellcheck source=lab/lib/site.sh
. "$LAB_SOURCE/lib/site.sh"

# kubernetes.core 5 cannot drive Helm 4.
LAB_HELM=3.18.5

serve 1.33.4
serve_charts
cluster_by_hand 1.33.4
up --no-runtime --packages patch,python3-jsonpatch,python3-kubernetes,python3-yaml n1
on cp1 cat /etc/kubernetes/admin.conf | tee "$LAB_STATE/admin.conf" | on n1 'cat >/root/admin.conf'
on n1 'cat >/usr/local/bin/helm && chmod +x /usr/local/bin/helm' <"$(helm_program)/helm"
on n1 'useradd -m guest && runuser -u guest -- sh -c "echo before >/home/guest/motd"'
more_hosts clients n1
MUSTER_PYTHON=$(ansible_environment kubernetes jsonpatch)/bin/python
export MUSTER_PYTHON

use_plugins() {
    play 0 "$LAB_SOURCE/files/plugins/play.yml" -e "local_kubeconfig=$LAB_STATE/admin.conf" \
        -e "image=$LAB_REGISTRY/toolbox:1 charts=http://files.$LAB_DOMAIN/charts" "$@"
}
greeting_of() { kc get configmap "$1" --ignore-not-found -o 'jsonpath={.data.greeting}'; }

log "Check mode creates nothing"
use_plugins --check --tags objects
same "the node's ConfigMap" '' "$(greeting_of from-n1)"

log "A template reaches the API server, a patch reaches the node, and Helm installs a chart"
use_plugins
same "the controller's ConfigMap" 'hello localhost' "$(greeting_of from-localhost)"
same "the node's ConfigMap" 'hello n1' "$(greeting_of from-n1)"
same "the patched file" after "$(on n1 cat /home/guest/motd)"
retry 120 kc rollout status deployment/hello --timeout=10s
same "what the plugins left on the node" '' "$(on n1 'find /tmp /root /home -maxdepth 2 -name "*muster-*"')"
use_plugins
changed_nothing

if [ -n "${1:-}" ]; then
    log "kubespray's helm-apps upgrades the release"
    use_plugins --tags helm-apps -e "kubespray=$1"
    holds "the release has its new value" grep -q 'from kubespray' <<<"$(kc get deployment hello -o yaml)"
fi
