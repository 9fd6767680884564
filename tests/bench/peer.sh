#!/usr/bin/env bash
# The command-line peers. Usage: PEER=xargs|make|curl peer.sh WORKLOAD N [URL]
# The first two echo the commands that they run, which are counted.
set -euo pipefail
n=$2
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
cd "$directory"

if [ "$PEER" = curl ]; then
  echo "checksum $(curl --no-progress-meter -f -Z --parallel-immediate --parallel-max 64 "$3?[1-$n]" | wc -c)"
  exit
elif [ "$PEER" = xargs ]; then
  seq "$n" | xargs -t -n1 -P4 /bin/true 2>log
else
  # shellcheck disable=SC2016 # the variables are make's
  printf 'T := %s\n.PHONY: all $(T)\nall: $(T)\n$(T): ; /bin/true\n' "$(seq -s ' ' "$n")" >Makefile
  make -r -j4 >log
fi
echo "checksum $(grep -c /bin/true log)"
