# shellcheck shell=bash
# A disruption budget allows no eviction; a pod has no controller, and data in an emptyDir.

stage() {
    kc create deployment ledger --image "$LAB_REGISTRY/toolbox:1" -- sh -c 'trap exit TERM; sleep 3600 & wait'
    kc create poddisruptionbudget ledger --selector app=ledger --min-available 1
    kc run bare --image "$LAB_REGISTRY/toolbox:1" \
        --overrides '{"spec": {"nodeName": "site-w1", "volumes": [{"name": "v", "emptyDir": {}}]}}' -- -c 'sleep 3600'
    retry 120 kc rollout status deployment/ledger --timeout=10s
    finds 2 'BLOCKER \[disruption-budget\].*default/ledger' 'BLOCKER \[bare-pods\].*default/bare' \
        'WAIVED \[empty-dir-data\].*default/bare' -- -e '{"kube_waive": ["empty-dir-data"]}'
    kc delete pod/bare poddisruptionbudget/ledger --now
}
