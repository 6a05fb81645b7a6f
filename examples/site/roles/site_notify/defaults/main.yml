# What this role downloads. `muster bundle create` reads every variable whose name ends in
# bundle_artifacts, and the role's tasks use the same one.
site_notify_bundle_artifacts: {}
#  tool:
#    url: https://downloads.example/tool-{{ kube_architecture }}
#    checksum: sha256:https://downloads.example/SHA256SUMS
