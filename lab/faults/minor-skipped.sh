# shellcheck shell=bash
# The target is two minor versions ahead.

stage() { finds 2 'BLOCKER \[minor-skipped\]' 'kube_upgrade_path: 1.34' -- -e kube_version=1.35.1; }
