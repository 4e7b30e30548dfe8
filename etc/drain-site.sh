#!/bin/sh
# Empties a site before its downtime: drains it, waits for our jobs there to end, and then closes it.
# usage: drain-site.sh SITE REASON
set -eu
[ $# = 2 ] || { echo "usage: $0 SITE REASON" >&2; exit 2; }

# Status 3 means that the change is stored and the scheduler did not answer, so it is safe to ask again.
persist() {
  until wmlite "$@"; do
    status=$?
    [ "$status" = 3 ] || exit "$status"
    sleep 30
  done
}

persist site drain "$1" --reason "$2" --wait
persist site down "$1" --reason "$2" --wait
echo "$1 is empty. Afterwards: wmlite site normal $1"
