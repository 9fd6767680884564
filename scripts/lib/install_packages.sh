#!/usr/bin/env bash
# Installs Debian packages, as root: install_packages.sh PACKAGE...
# Debian starts and enables each server that it installs. The tests start their own, so this leaves the servers that it
# adds stopped and disabled. It touches none that was there before.
set -euo pipefail

servers='^(etcd|nginx|pgbouncer|postgresql|prometheus|redis)'
policy=/usr/sbin/policy-rc.d

list_installed() { dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'; }

disable_services_of() {
  local file
  dpkg-query --listfiles "$1" | while read -r file; do
    case $file in
      /etc/init.d/*)
        invoke-rc.d --quiet "${file##*/}" stop || true
        update-rc.d "${file##*/}" disable
        ;;
      *@.*) ;; # a template is enabled only through its instances
      */systemd/system/*.service | */systemd/system/*.socket | */systemd/system/*.timer)
        [ ! -d /run/systemd/system ] || systemctl stop "${file##*/}"
        DPKG_MAINTSCRIPT_PACKAGE=$1 deb-systemd-helper disable "${file##*/}"
        ;;
    esac
  done
}

finish() {
  local package
  [ -z "${has_own_policy:-}" ] || rm -f "$policy"
  for package in $(list_installed | grep -E "$servers" | grep -vxF "$before"); do
    disable_services_of "$package"
  done
}

before=$(list_installed)
trap finish EXIT

# The policy refuses only under this script's variable, so it is harmless if a kill leaves it behind.
if [ ! -e "$policy" ]; then
  has_own_policy=yes
  # shellcheck disable=SC2016
  printf '#!/bin/sh\n[ -z "$WEIR_STARTS_NO_SERVICE" ] || exit 101\n' >"$policy"
  chmod 755 "$policy"
fi

apt-get update -qq
WEIR_STARTS_NO_SERVICE=1 DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
