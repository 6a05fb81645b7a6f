# shellcheck shell=bash
# For the scenarios that use muster as a site does: from a folder of its own, with the binary alone.

LAB_HELM=4.2.0
LAB_LOGIN=operator:lab-password

# enter_site: a new site with the lab's machines and settings, as the current folder.
enter_site() {
    muster init "$LAB_STATE/site"
    cd "$LAB_STATE/site" || exit
    cp "$LAB_CHECKOUT/inventory/hosts.yml" inventory/
    cp "$LAB_CHECKOUT/inventory/group_vars/all/lab.yml" inventory/group_vars/all/
}

# settings: standard input becomes the site's own variables, in the place of the last ones.
settings() { { echo 'kube_version: 1.33.4' && cat; } >inventory/group_vars/all/site.yml; }

# machines 'CONTROL_PLANE...' 'WORKER...': the site's inventory. A node may be in both.
machines() {
    local node
    {
        echo '[kube_control_plane]'
        for node in $1; do echo "$node ansible_host=$node.$LAB_DOMAIN"; done
        echo '[kube_node]'
        for node in $2; do echo "$node ansible_host=$node.$LAB_DOMAIN"; done
    } >inventory/hosts
    rm -f inventory/hosts.yml
}

# own_kubectl ARGUMENT...: on the controller, with the kubeconfig that muster wrote.
own_kubectl() { hub "$(kubernetes_programs 1.33.4)/kubectl" --kubeconfig "$LAB_STATE/home/.kube/muster-site.conf" "$@"; }

helm_program() { cached helm "$(declare -f conda_programs)" fetch_helm "$LAB_HELM"; }

fetch_helm() {
    local archive url=${LAB_HELM_URL:-https://get.helm.sh}
    if command -v micromamba >/dev/null; then
        conda_programs "$1" "kubernetes-helm=$2" helm
    else
        archive=helm-v$2-linux-$(lab_architecture).tar.gz
        curl -fsSL --retry 3 --output-dir "$1" -O "$url/$archive" -O "$url/$archive.sha256sum"
        (cd "$1" && sha256sum --check --quiet "$archive.sha256sum")
        tar -C "$1" --strip-components=1 -xzf "$1/$archive"
    fi
}

# helm, as its release site has it.
serve_helm() {
    local www=$LAB_STATE/www platform
    platform=linux-$(lab_architecture)
    mkdir -p "$www/helm"
    tar -C "$(helm_program)" -I 'gzip -1' --transform "s,^,$platform/," -cf "$www/helm/helm-v$LAB_HELM-$platform.tar.gz" helm
    (cd "$www/helm" && sha256sum "helm-v$LAB_HELM-$platform.tar.gz" >"helm-v$LAB_HELM-$platform.tar.gz.sha256sum")
}

# package_chart VERSION FOLDER: the chart `hello`.
package_chart() {
    local chart=$LAB_STATE/chart
    mkdir -p "$2" "$chart/templates"
    cp "$LAB_SOURCE/files/hello.yaml" "$chart/templates/"
    printf 'apiVersion: v2\nname: hello\nversion: %s\n' "$1" >"$chart/Chart.yaml"
    hub "$(helm_program)/helm" package "$chart" --destination "$2"
}

# Its version 1.0.0, in a repository.
serve_charts() {
    package_chart 1.0.0 "$LAB_STATE/www/charts"
    hub "$(helm_program)/helm" repo index "$LAB_STATE/www/charts"
}

# Its version 2.0.0, in the locked registry.
push_chart() {
    package_chart 2.0.0 "$LAB_STATE"
    docker_login "$LAB_REGISTRY"
    hub "$(helm_program)/helm" push --ca-file "$(credentials)/ca.crt" "$LAB_STATE/hello-2.0.0.tgz" "oci://$LAB_REGISTRY/charts"
    rm -r "$LAB_STATE/home/.docker"
}

# locked_registry NAME PORT FOLDER: docker-registry over TLS, for those who have LAB_LOGIN.
locked_registry() {
    stop_cgroup "$(lab_cgroup)/$1"
    mkdir -p "$LAB_STATE/$3"
    # shellcheck disable=SC2016
    perl -e 'print $ARGV[0], ":", crypt($ARGV[1], q($2b$04$) . "." x 22), "\n"' \
        "${LAB_LOGIN%:*}" "${LAB_LOGIN#*:}" >"$LAB_STATE/htpasswd"
    cat >"$LAB_STATE/$1.yml" <<END
version: 0.1
log: {level: warn}
storage: {filesystem: {rootdirectory: /srv/$3}}
auth: {htpasswd: {realm: lab, path: /srv/htpasswd}}
http: {addr: ":$2", tls: {certificate: /srv/registry.crt, key: /srv/registry.key}}
END
    start_server "$1" /usr/bin/docker-registry serve "/srv/$1.yml"
    retry 30 hub curl -fsS --cacert "$(credentials)/ca.crt" -u "$LAB_LOGIN" "https://$LAB_REGISTRY:$2/v2/"
}

# docker_login REGISTRY: what `docker login` would leave in the controller's home.
docker_login() {
    mkdir -p "$LAB_STATE/home/.docker"
    jq -n --arg registry "$1" --arg login "$LAB_LOGIN" '{auths: {($registry): {auth: ($login | @base64)}}}' \
        >"$LAB_STATE/home/.docker/config.json"
}

# skopeo ARGUMENT...: Debian's, in the hub. It sees the lab's state as /srv.
skopeo() {
    local root
    root=$(root_with skopeo)
    # shellcheck disable=SC2016
    hub sh -ec 'mount --bind "$0" "$1/srv"; mount --bind "$0/etc/hosts" "$1/etc/hosts"; exec chroot "$@"' \
        "$LAB_STATE" "$root" skopeo "$@"
}

# bundle EXIT_CODE ARGUMENT...: as `play`, for `muster bundle`.
bundle() {
    local status=0 start=$SECONDS
    muster bundle "${@:2}" 2>&1 | tee "$LAB_OUTPUT" || status=$?
    same "exit code of bundle $2, after $((SECONDS - start)) s" "$1" "$status"
}
