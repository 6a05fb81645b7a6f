#!/bin/sh
# shellcheck disable=SC1090,SC2154
. "$1"
printf 'noise before\n{"changed": true, "said": "%s", "check": "%s"}\n' "$text" "$_ansible_check_mode"
