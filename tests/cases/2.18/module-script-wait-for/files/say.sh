#!/bin/sh
printf "%s|" "$@" "$GREETING"
echo
exit "${STATUS:-0}"
