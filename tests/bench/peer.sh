#!/usr/bin/env bash
# The command-line peers. Usage: PEER=xargs|make peer.sh spawn N
# Each tool echoes the commands that it runs, which are counted.
set -euo pipefail
n=$2
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
cd "$directory"

if [ "$PEER" = xargs ]; then
  seq "$n" | xargs -t -n1 -P4 /bin/true 2>log
else
  # shellcheck disable=SC2016 # the variables are make's
  printf 'T := %s\n.PHONY: all $(T)\nall: $(T)\n$(T): ; /bin/true\n' "$(seq -s ' ' "$n")" >Makefile
  make -r -j4 >log
fi
echo "checksum $(grep -c /bin/true log)"
