# The settings with which muster 0.1.0 made first-defaults.tar. Each program there is a script that
# names itself, and nothing is served at that address.
kube_version: 1.34.3
kube_site_serves: [packages]
kube_download_url: http://127.0.0.1:47811
containerd_download_url: http://127.0.0.1:47811
runc_download_url: http://127.0.0.1:47811
cni_download_url: http://127.0.0.1:47811
helm_download_url: http://127.0.0.1:47811
kube_addons: [{name: hello, chart: "http://127.0.0.1:47811/hello.tgz"}]
